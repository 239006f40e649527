"""Proton, made to send what Qpid JMS sends for each JMS call, and to demand what it demands."""

import time
import uuid
from collections import Counter, deque
from dataclasses import dataclass, field

from proton import UNDESCRIBED, Array, Data, Delivery, Described, Link, Message, Sender, Terminus, byte, symbol, ulong

from proton_client import Client, Received, Refused
from scenarios import same

KINDS = ["queue", "topic", "temporary-queue", "temporary-topic"]  # by their numbers in annotations
PLAIN, OBJECT, MAP, BYTES, STREAM, TEXT = range(6)
DECLARE, DISCHARGE, DECLARED, TRANSACTIONAL_STATE = range(0x31, 0x35)
ACCEPTED = Described(ulong(0x24), [])
DELETE_ON_CLOSE = Described(ulong(0x2B), [])
OUTCOMES = [f"amqp:{name}:list" for name in ("accepted", "rejected", "released", "modified")]
SELECTOR, NO_LOCAL = ulong(0x0000468C00000004), ulong(0x0000468C00000003)
PREFETCH = 1000


def symbols(*names: str) -> Array:
    return Array(UNDESCRIBED, Data.SYMBOL, *map(symbol, names))


def contents(data: Data) -> object:
    data.rewind()
    return data.get_object() if data.next() else None


@dataclass
class Destination:
    kind: str
    name: str = field(default_factory=lambda: f"jms.{uuid.uuid4()}")
    creator: Sender | None = None  # the link that a temporary one lives by

    @property
    def annotation(self) -> byte:
        return byte(KINDS.index(self.kind))


class Connection(Client):
    def __init__(self, client_id: str | None = None):
        super().__init__()
        self.client_id = client_id
        self.subscribers: Counter[tuple[str, bool]] = Counter()
        self.connection.container = client_id or f"ID:{uuid.uuid4()}:1"
        self.connection.desired_capabilities = symbols(
            "sole-connection-for-container", "DELAYED_DELIVERY", "ANONYMOUS-RELAY", "SHARED-SUBS")
        self.connection.properties = {symbol("product"): "QpidJMS"}
        self.transport.max_frame_size = 1 << 20

    def address(self, destination: Destination) -> str:
        return self.connection.remote_properties.get(destination.kind + "-prefix", "") + destination.name

    def temporary(self, kind: str) -> Destination:
        link = self.session.sender(f"qpid-jms:temp-{kind}-creator:{uuid.uuid4()}")
        link.snd_settle_mode = Link.SND_UNSETTLED
        link.target.dynamic = True
        link.target.expiry_policy = Terminus.EXPIRE_WITH_LINK
        link.target.properties.put_object({symbol("lifetime-policy"): DELETE_ON_CLOSE})
        link.target.capabilities.put_object(symbols("temporary-" + kind))
        return Destination("temporary-" + kind, self.attach(link).remote_target.address, link)

    def link_name(self, subscription: str, shared: bool, durable: bool) -> str:
        if not shared:
            return subscription
        self.subscribers[subscription, durable] += 1
        n = self.subscribers[subscription, durable]
        if not durable:
            return f"{subscription}|volatile{n}" if self.client_id else f"{subscription}|global-volatile{n}"
        if self.client_id:
            return subscription if n == 1 else f"{subscription}|{n}"
        return f"{subscription}|global{n if n > 1 else ''}"

    def unsubscribe(self, subscription: str) -> str:
        """Gives the address of the source that the broker had stored."""
        link = self.session.receiver(subscription if self.client_id else subscription + "|global")
        link.snd_settle_mode = Link.SND_UNSETTLED
        link.source.type = Terminus.UNSPECIFIED
        try:
            address = self.attach(link).remote_source.address
        except Refused:
            link.close()
            raise
        self.close(link)
        return address


class Session:
    def __init__(self, connection: Connection, transacted: bool = False):
        self.connection = connection
        self.endpoint = connection.begin()
        self.consumers: list[Consumer] = []
        self.transaction: bytes | None = None
        self.relay: Sender | None = None
        if transacted:
            link = self.endpoint.sender(f"qpid-jms:coordinator:{uuid.uuid4()}")
            link.snd_settle_mode = Link.SND_UNSETTLED
            link.source.outcomes.put_object(symbols(*OUTCOMES))
            link.target.type = Terminus.COORDINATOR
            link.target.capabilities.put_object(symbols("amqp:local-transactions"))
            self.coordinator = connection.attach(link)
            self._await_declared(self._control(DECLARE))

    def producer(self, destination: Destination | None) -> Sender:
        link = self.endpoint.sender(f"qpid-jms:sender:{uuid.uuid4()}")
        link.snd_settle_mode = Link.SND_UNSETTLED
        link.source.address = f"ID:{uuid.uuid4()}:1:1:1"
        link.source.outcomes.put_object(symbols(*OUTCOMES))
        if destination:
            link.target.address = self.connection.address(destination)
            link.target.capabilities.put_object(symbols(destination.kind))
        return self.connection.attach(link)

    def message(self, to: Destination, body: object, kind: int = TEXT, reply_to: Destination | None = None,
                delivery_time: int | None = None, **fields: object) -> Message:
        annotations = {"x-opt-jms-msg-type": byte(kind), "x-opt-jms-dest": to.annotation}
        if reply_to:
            annotations["x-opt-jms-reply-to"] = reply_to.annotation
            fields["reply_to"] = self.connection.address(reply_to)
        if delivery_time:
            annotations["x-opt-delivery-time"] = delivery_time
        fields = {"durable": True, "id": f"ID:{uuid.uuid4()}:1:1:1-1", "creation_time": time.time(), **fields}
        return Message(body, address=self.connection.address(to), inferred=kind in (OBJECT, BYTES, STREAM),
                       annotations={symbol(key): value for key, value in annotations.items()}, **fields)

    def send(self, to: Destination, *bodies: object, producer: Sender | None = None, **fields: object) -> None:
        """Without a producer it sends as JMSContext does, through the anonymous relay."""
        for body in bodies:
            self.send_message(self.message(to, body, **fields), producer)

    def send_message(self, message: Message | bytes, producer: Sender | None = None) -> None:
        if not producer:
            producer = self.relay = self.relay or self.producer(None)
        if not self.transaction:
            return self.connection.send(producer, message)
        delivery = self.connection.transfer(producer, message)
        delivery.local.data = [self.transaction]
        delivery.update(TRANSACTIONAL_STATE)
        same(self.connection.outcome(delivery), TRANSACTIONAL_STATE)
        same(delivery.remote.data, [self.transaction, ACCEPTED])
        delivery.settle()

    def commit(self) -> None:
        self._discharge(fail=False)

    def rollback(self) -> None:
        for consumer in self.consumers:
            consumer.stop()
        self._discharge(fail=True)
        for consumer in self.consumers:
            consumer.release_prefetched()
            consumer.start()

    def close(self) -> None:
        """Its links get no detach."""
        if self.transaction:
            same(self.connection.outcome(self._control(DISCHARGE, self.transaction, True)), Delivery.ACCEPTED)
        self.connection.close(self.endpoint)

    def _control(self, verb: int, *fields: object) -> Delivery:
        return self.connection.transfer(self.coordinator, Message(Described(ulong(verb), list(fields))))

    def _await_declared(self, declare: Delivery) -> None:
        same(self.connection.outcome(declare), DECLARED)
        self.transaction = declare.remote.data[0]
        declare.settle()

    def _discharge(self, fail: bool) -> None:
        discharge = self._control(DISCHARGE, self.transaction, fail)
        self._await_declared(self._control(DECLARE))
        same(self.connection.outcome(discharge), Delivery.ACCEPTED)
        discharge.settle()


class Consumer:
    """With a name it is a durable subscriber, unless durable is False."""

    def __init__(self, session: Session, destination: Destination, name: str | None = None, *, selector: str | None = None,
                 no_local: bool = False, shared: bool = False, durable: bool = True, browser: bool = False):
        self.session, self.connection, self.name = session, session.connection, name
        self.durable = durable and name is not None
        self.prefetched: deque[Received] = deque()
        self.link = session.endpoint.receiver(
            self.connection.link_name(name, shared, durable) if name else f"qpid-jms:receiver:{uuid.uuid4()}")
        self.link.snd_settle_mode = Link.SND_SETTLED if browser else Link.SND_UNSETTLED

        source = self.link.source
        source.address = self.connection.address(destination)
        source.outcomes.put_object(symbols(*OUTCOMES))
        source.expiry_policy = Terminus.EXPIRE_NEVER if self.durable else Terminus.EXPIRE_WITH_LINK
        source.durability = Terminus.DELIVERIES if self.durable else Terminus.NONDURABLE
        if self.durable or browser:
            source.distribution_mode = Terminus.DIST_MODE_COPY
        sharing = [] if not shared else ["shared"] if self.connection.client_id else ["shared", "global"]
        source.capabilities.put_object(symbols(destination.kind, *sharing))
        filters = {}
        if selector:
            filters[symbol("jms-selector")] = Described(SELECTOR, selector)
        if no_local:
            filters[symbol("no-local")] = Described(NO_LOCAL, "NoLocalFilter{}")
        if filters:
            source.filter.put_object(filters)

        try:
            self.connection.attach(self.link)
        except Refused:
            self.link.close()
            self._forget_name()
            raise
        session.consumers.append(self)
        self.start()

    def start(self) -> None:
        self.link.drain_mode = False
        self.link.flow(PREFETCH - self.link.credit)

    def stop(self) -> None:
        self.prefetched += self.connection.drain(self.link, 0)

    def release_prefetched(self) -> None:
        while self.prefetched:
            self.prefetched.popleft().settle(Delivery.RELEASED)

    def take(self) -> Received:
        """Waits for a message, and leaves it unacknowledged."""
        return self.prefetched.popleft() if self.prefetched else self.connection.receive(self.link)

    def receive(self) -> Message:
        received = self.take()
        if not self.session.transaction or received.delivery.settled:
            return received.settle()
        received.delivery.local.data = [self.session.transaction, ACCEPTED]
        return received.settle(TRANSACTIONAL_STATE)

    def receive_all(self) -> list[Message]:
        """Calls receiveNoWait until there is no more."""
        messages = []
        while self.stop() or self.prefetched:
            messages += [self.receive() for _ in range(len(self.prefetched))]
            self.start()
        self.start()
        return messages

    def bodies(self) -> list[object]:
        return [message.body for message in self.receive_all()]

    def close(self) -> None:
        self.session.consumers.remove(self)
        self._forget_name()
        if not self.durable:
            return self.connection.close(self.link)
        self.connection.detach(self.link)

    def _forget_name(self) -> None:
        """Links are numbered from 1 again once a subscription has none."""
        if not any((other.name, other.durable) == (self.name, self.durable) for other in self.session.consumers):
            del self.connection.subscribers[self.name, self.durable]
