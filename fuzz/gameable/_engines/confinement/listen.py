"""Runs inside the sandbox: opens a port there, hands it to the relay outside, and becomes the user's command.

It is started as a script, with the descriptor of a socket to the relay, the port, and the command.
"""

import os
import signal
import socket
import sys

if __name__ == "__main__":
    descriptor, port, *command = sys.argv[1:]
    with socket.socket(fileno=int(descriptor)) as relay, socket.create_server(("127.0.0.1", int(port))) as listener:
        socket.send_fds(relay, [b"."], [listener.fileno()])
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(command[0], command)
