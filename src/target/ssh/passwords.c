#include "target/ssh/passwords.h"

static const char *ask(const struct passwords *passwords, const char *prompt, bool secret)
{
    return passwords->prompter.ask
               ? passwords->prompter.ask(passwords->prompter.self, prompt, secret, passwords->held_up)
               : NULL;
}

static const char *passphrase_for(struct passwords *passwords, struct link *link, const char *prompt)
{
    bool tried = link->passphrases_asked++ > 0;

    if (tried || !passwords->passphrase || !text_is(passwords->passphrase_prompt, prompt)) {
        passwords->passphrase_prompt = arena_strdup(passwords->arena, prompt);
        passwords->passphrase = ask(passwords, prompt, true);
    }
    return passwords->passphrase;
}

const char *passwords_for_ssh(struct passwords *passwords, struct link *link, const struct question *question)
{
    const char *prompt = question->prompt;
    const struct host *host = link->host;

    if (text_starts(prompt, "Enter passphrase"))
        return passphrase_for(passwords, link, prompt);
    /* A jump host's password or a one-time code is never stored, and never answered from the file. */
    if (!question->direct || !strcasestr(prompt, "password") || strcasestr(prompt, "one-time"))
        return ask(passwords, prompt, !strstr(prompt, "(yes/no") && !text_starts(prompt, "Please type"));

    bool tried = link->passwords_asked++ > 0;

    if (host->password && !host->key)
        return host->password;
    if (tried || !passwords->login)
        passwords->login = ask(passwords, prompt, true);
    return passwords->login;
}

const char *passwords_for_sudo(struct passwords *passwords, const struct link *link)
{
    if (link->host->password)
        return link->host->password;
    if (link->passwords_asked && passwords->login)
        return passwords->login;
    if (!passwords->sudo)
        passwords->sudo = ask(
            passwords, arena_printf(passwords->arena, "Password for sudo on %s: ", link->host->name), true);
    return passwords->sudo;
}
