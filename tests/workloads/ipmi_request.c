/* ipmi_request NETFN COMMAND [BYTE...], all in hex: for setting up a guest's simulated controller. It exits
 * with the completion code. */
#include <fcntl.h>
#include <linux/ipmi.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

int main(int argc, char **argv)
{
    unsigned char bytes[IPMI_MAX_MSG_LENGTH] = { 0 };

    if (argc < 3 || argc > (int)sizeof bytes)
        return 2;
    for (int i = 1; i < argc; i++)
        bytes[i - 1] = (unsigned char)strtoul(argv[i], NULL, 16);

    struct ipmi_system_interface_addr controller = { .addr_type = IPMI_SYSTEM_INTERFACE_ADDR_TYPE,
                                                     .channel = IPMI_BMC_CHANNEL };
    struct ipmi_req request = {
        .addr = (unsigned char *)&controller,
        .addr_len = sizeof controller,
        .msg = { .netfn = bytes[0], .cmd = bytes[1], .data = bytes + 2, .data_len = argc - 3 },
    };
    struct ipmi_recv reply = { .addr = request.addr,
                               .addr_len = request.addr_len,
                               .msg = { .data = bytes, .data_len = sizeof bytes } };
    struct pollfd device = { .fd = open("/dev/ipmi0", O_RDWR), .events = POLLIN };

    if (ioctl(device.fd, IPMICTL_SEND_COMMAND, &request) != 0 || poll(&device, 1, -1) != 1 ||
        ioctl(device.fd, IPMICTL_RECEIVE_MSG, &reply) != 0) {
        perror("/dev/ipmi0");
        return 1;
    }
    return bytes[0];
}
