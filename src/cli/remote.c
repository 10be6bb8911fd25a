#include "cli/remote.h"

#include <errno.h>
#include <unistd.h>

#include "cli/prompt.h"
#include "target/fleet.h"

/* clang-format off */
static const struct option options[] = {
    { .name = "target", .kind = OPTION_TEXTS, .metavar = "HOST", ARG(targets),
      .help = "Measure this host over ssh. It is [USER@]HOST[:PORT], and may hold a range such as gpu[01-16]. "
              "Repeatable." },
    { .name = "targets", .kind = OPTION_PATHS, .metavar = "FILE", ARG(target_files),
      .help = "Read hosts from a file. It is a plain list, or YAML with a list targets of name, host, port, "
              "user, key and pwd." },
    { .name = "user", .kind = OPTION_TEXT, .metavar = "NAME", ARG(user), .help = "The user, for hosts that name none." },
    { .name = "port", .kind = OPTION_TEXT, .metavar = "N", ARG(port), .help = "The port, for hosts that name none." },
    { .name = "key", .kind = OPTION_PATH, .metavar = "FILE", ARG(key), .help = "The private key, for hosts that name none." },
    { .name = "ssh-config", .kind = OPTION_PATH, .metavar = "FILE", ARG(ssh_config),
      .help = "Give ssh this config in place of the usual one." },
    { .name = "sudo", ARG(sudo), .help = "Collect as root there. A job still runs as the user." },
    { .name = "parallel", .kind = OPTION_COUNT, .metavar = "N", ARG(parallel), .fallback = "32", .least = 1,
      .most = MOST_HOSTS, .help = "Handshakes at a time." },
    { .name = "connect-timeout", .kind = OPTION_DURATION, .metavar = "TIME", ARG(connect_timeout_ns),
      .fallback = "15s", .least = 100 * NS_PER_MS, .help = "Give up a host that does not answer for this long." },
    { .name = "agent-binary", .kind = OPTION_PATHS, .metavar = "FILE", ARG(agent_binaries),
      .help = "A rigprof for hosts where this one cannot run. Repeatable." },
};
/* clang-format on */
const struct option_group remote_options = OPTION_GROUP("Remote hosts", options);

static bool check_readable(const char *option, struct opt_text path, struct err *err)
{
    return !KNOWN(path) || path.value[0] == '~' || text_is(path.value, "none") ||
           access(path.value, R_OK) == 0 || err_set(err, errno, "--%s: %s: %m", option, path.value);
}

static bool check_without_hosts(const struct args *args, struct err *err)
{
    if (args->sudo) {
        err_format(err, EINVAL, "--sudo is for remote hosts, and there is no --target");
        return err_hint(err, "On this machine, put sudo before rigprof.");
    }
    return !(KNOWN(args->user) || KNOWN(args->port) || KNOWN(args->key) || KNOWN(args->ssh_config) ||
             args->agent_binaries.count) ||
           err_set(err, EINVAL,
                   "--user, --port, --key, --ssh-config and --agent-binary need --target or --targets");
}

bool remote_plan(struct remote *remote, const struct args *args, struct arena *arena, struct err *err)
{
    *remote = (struct remote){ .hosts = { .arena = arena } };
    for (size_t i = 0; i < args->targets.count; i++)
        if (!hosts_add(&remote->hosts, args->targets.items[i], (struct host){ 0 }, err))
            return err_wrap(err, "--target");
    for (size_t i = 0; i < args->target_files.count; i++)
        if (!hosts_add_file(&remote->hosts, args->target_files.items[i], err))
            return false;
    if (!remote->hosts.list.count)
        return check_without_hosts(args, err);
    if (KNOWN(args->user) && !host_check_user(args->user.value, err))
        return err_wrap(err, "--user");
    if (KNOWN(args->port) && !host_check_port(args->port.value, err))
        return err_wrap(err, "--port");
    hosts_complete(
        &remote->hosts,
        (struct host){ .user = args->user.value, .port = args->port.value, .key = args->key.value });
    return check_readable("key", args->key, err) && check_readable("ssh-config", args->ssh_config, err);
}

static const char *ask(void *self, const char *prompt, bool secret, struct held_up held_up)
{
    struct remote *remote = self;

    progress_clear(&remote->progress);
    return prompt_ask(prompt, secret, held_up, remote->hosts.arena);
}

bool remote_open(struct remote *remote, const struct args *args, bool together, struct loop *loop,
                 struct sink output, struct target *target, struct err *err)
{
    struct fleet_options fleet = { .hosts = &remote->hosts,
                                   .ssh_config = args->ssh_config.value,
                                   .agent_binaries = args->agent_binaries,
                                   .sudo = args->sudo,
                                   .together = together,
                                   .parallel = args->parallel,
                                   .connect_timeout_ns = args->connect_timeout_ns,
                                   .prompter = { .ask = prompt_is_possible() ? ask : NULL, .self = remote } };

    if (!fleet_open(target, loop, fleet, output, err))
        return false;
    if (!args->quiet)
        progress_start(&remote->progress, &remote->hosts, loop);
    return true;
}
