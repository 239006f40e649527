"""Blocking calls over Proton's protocol engine.

Frames leave only while a call waits, so a scenario decides which of them travel together.
"""

import os
import select
import socket
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pika
from pika.adapters.blocking_connection import BlockingChannel
from proton import (Collector, Condition, Connection, Delivery, Endpoint, Event, Link, Message, Receiver, Sender, Session,
                    Transport)

PATIENCE = 60  # seconds


class Refused(Exception):
    """The broker ended a link, session or connection, or rejected a message."""

    def __init__(self, condition: Condition | None):
        super().__init__(condition)
        self.name = condition and condition.name
        self.info = condition and condition.info


@contextmanager
def refused(*conditions: str) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        assert error.name in conditions, f"got {error}, want {conditions}"
    else:
        raise AssertionError(f"no error, want {conditions}")


@contextmanager
def channel_091() -> Iterator[BlockingChannel]:
    """A pika channel, for declarations and for the other end of a crossing."""
    with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        yield channel


@dataclass
class Received:
    delivery: Delivery
    encoded: bytes

    @property
    def message(self) -> Message:
        message = Message()
        message.decode(self.encoded)
        return message

    def settle(self, outcome: int = Delivery.ACCEPTED, failed: bool = False, undeliverable: bool = False) -> Message:
        self.delivery.local.failed = failed
        self.delivery.local.undeliverable = undeliverable
        self.delivery.update(outcome)
        self.delivery.settle()
        return self.message


def bodies(received: list[Received]) -> list[object]:
    return [each.message.body for each in received]


class Client:
    """A connection. It is opened by `with`, and may be adjusted before that."""

    def __init__(self, port: str = os.environ["AMQP_PORT"]):
        self.socket = socket.create_connection(("127.0.0.1", int(port)))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connection = Connection()
        self.connection.container = str(uuid.uuid4())
        self.connection.hostname = "localhost"
        self.connection.user = self.connection.password = "guest"
        self.events = Collector()
        self.connection.collect(self.events)
        self.transport = Transport()
        self.transport.sasl().allow_insecure_mechs = True
        self.transport.sasl().allowed_mechs("PLAIN")

    def __enter__(self):
        self.transport.bind(self.connection)
        self.connection.open()
        self.session = self.begin()
        return self

    def __exit__(self, kind, *_) -> None:
        with self.socket:
            if kind is None and self.socket.fileno() != -1:
                self.close(self.connection)

    def wait(self, done: Callable[[], object], *needed: Endpoint) -> None:
        """Sends what is pending, and reads until done() or until the broker ends something that is needed."""
        deadline = time.monotonic() + PATIENCE
        while True:
            self.transport.tick(time.monotonic())
            while (size := self.transport.pending()) > 0:
                self.transport.pop(self.socket.send(self.transport.peek(size)))
            if done():
                return
            for endpoint in (*needed, self.connection):
                if endpoint.state & Endpoint.REMOTE_CLOSED or endpoint.remote_condition:
                    raise Refused(endpoint.remote_condition)
            if self.transport.capacity() < 0:
                raise Refused(self.transport.condition)
            assert time.monotonic() < deadline, "the broker did not answer"
            if self.transport.pending() <= 0 and select.select([self.socket], [], [], 0.05)[0]:
                if data := self.socket.recv(self.transport.capacity()):
                    self.transport.push(data)
                else:
                    self.transport.close_tail()

    def begin(self) -> Session:
        session = self.connection.session()
        session.open()
        self.wait(lambda: session.state & Endpoint.REMOTE_ACTIVE, session)
        return session

    def close(self, endpoint: Endpoint) -> None:
        self.wait(lambda: True)  # Proton would put the close ahead of some dispositions
        endpoint.close()
        self.wait(lambda: endpoint.state & Endpoint.REMOTE_CLOSED)
        if endpoint.remote_condition:
            raise Refused(endpoint.remote_condition)

    def attach(self, link: Link) -> Link:
        """Opens a link. An answer without a terminus says that a detach with the reason follows."""
        link.open()
        terminus = link.remote_target if link.is_sender else link.remote_source
        self.wait(lambda: link.state & Endpoint.REMOTE_ACTIVE and terminus.type != terminus.UNSPECIFIED, link, link.session)
        return link

    def detach(self, link: Link) -> None:
        """Detaches without closing. Only an event tells of the answer."""
        self.wait(lambda: True)
        link.detach()

        def answered() -> bool:
            while event := self.events.peek():
                found = event.type == Event.LINK_REMOTE_DETACH and event.link == link
                self.events.pop()
                if found:
                    return True
            return False

        self.wait(answered, link)

    def sender(self, address: str | None, mode: int = Link.SND_UNSETTLED) -> Sender:
        link = self.session.sender(str(uuid.uuid4()))
        link.target.address = address
        link.snd_settle_mode = mode
        return self.attach(link)

    def receiver(self, address: str, mode: int = Link.SND_UNSETTLED, session: Session | None = None) -> Receiver:
        link = (session or self.session).receiver(str(uuid.uuid4()))
        link.source.address = address
        link.snd_settle_mode = mode
        return self.attach(link)

    def transfer(self, link: Sender, message: Message | bytes) -> Delivery:
        if link.credit <= 0:
            self.wait(lambda: link.credit > 0, link, link.session)
        delivery = link.delivery(link.delivery_tag())
        link.stream(message if isinstance(message, bytes) else message.encode())
        link.advance()
        return delivery

    def outcome(self, delivery: Delivery) -> int:
        self.wait(lambda: delivery.settled, delivery.link, delivery.session)
        if delivery.remote_state == Delivery.REJECTED:
            raise Refused(delivery.remote.condition)
        return delivery.remote_state

    def send(self, link: Sender, *messages: Message | bytes) -> None:
        for delivery in [self.transfer(link, message) for message in messages]:
            assert self.outcome(delivery) == Delivery.ACCEPTED, delivery.remote_state
            delivery.settle()

    def receive(self, link: Receiver) -> Received:
        """Takes the next message, piece by piece so that the session's window reopens."""
        if link.credit == 0:
            link.drain_mode = False
            link.flow(1)
        encoded = bytearray()
        while True:
            self.wait(lambda: link.current and (link.current.pending or not link.current.partial), link, link.session)
            delivery = link.current
            encoded += link.recv(delivery.pending) or b""
            if not delivery.partial:
                link.advance()
                return Received(delivery, bytes(encoded))

    def drain(self, link: Receiver, credit: int = 100) -> list[Received]:
        """Gives all that the broker has for the link now, within its credit and this much more."""
        link.drain(credit)
        self.wait(lambda: not link.draining(), link, link.session)
        return [self.receive(link) for _ in range(link.queued)]
