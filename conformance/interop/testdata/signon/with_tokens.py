"""Logs in over STOMP with each line of its input, and says "N in", "N refused" or, later, "N ended"."""

import os
import sys

import stomp
from stomp.utils import Frame


class Login(stomp.ConnectionListener):
    def __init__(self, number: str, token: str) -> None:
        self.number = number
        self.is_in = False
        self.connection = stomp.Connection12([("127.0.0.1", int(os.environ["STOMP_PORT"]))], vhost="/")
        self.connection.set_listener("", self)
        self.connection.connect("", token)

    def say(self, word: str) -> None:
        os.write(1, f"{self.number} {word}\n".encode())

    def on_connected(self, frame: Frame) -> None:
        self.connection.send("/queue/signon", "STOMP", receipt="sent")

    def on_receipt(self, frame: Frame) -> None:
        self.is_in = True
        self.say("in")

    def on_error(self, frame: Frame) -> None:
        self.say("ended" if self.is_in else "refused")


for line in sys.stdin:
    Login(*line.split())
