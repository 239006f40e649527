"""RabbitMQ's streams and filter expressions, read by Qpid Proton."""

import datetime
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import pika
import proton
from proton import (Delivery, Described, Link, Message, Receiver, byte, char, float32, int32, symbol, timestamp, uint,
                    ulong)

from proton_client import Client, bodies, channel_091, refused
from scenarios import run, same

Filters = dict[symbol, object]


def named(name: str, value: object) -> Filters:
    return {symbol(name): Described(symbol(name), value)}


def offset(spec: object) -> Filters:
    return named("rabbitmq:stream-offset-spec", spec)


def sql(text: str) -> Filters:
    return {symbol("sql-filter"): Described(ulong(0x120), text)}


def properties(references: dict[str, object]) -> Filters:
    return named("amqp:properties-filter", {symbol(name): value for name, value in references.items()})


def application_properties(references: dict[str, object]) -> Filters:
    return {symbol("any key"): Described(ulong(0x174), references)}


def in_effect(link: Receiver) -> Filters:
    data = link.remote_source.filter
    data.rewind()
    return data.get_object() if data.next() else {}


class Stream:
    def __init__(self, client: Client):
        self.client, self.name = client, f"proton.{uuid.uuid4()}"
        with channel_091() as channel:
            channel.queue_declare(self.name, durable=True, arguments={"x-queue-type": "stream"})
        self.sender = client.sender(f"/queues/{self.name}")

    def send(self, *messages: Message | str) -> None:
        """Waits for each message, so that it is a chunk of its own on RabbitMQ."""
        for message in messages:
            self.client.send(self.sender, Message(body=message) if isinstance(message, str) else message)

    def attach(self, filters: Filters, mode: int = Link.SND_UNSETTLED) -> Receiver:
        link = self.client.session.receiver(str(uuid.uuid4()))
        link.source.address, link.snd_settle_mode = f"/queues/{self.name}", mode
        if filters:
            link.source.filter.put_object(filters)
        return self.client.attach(link)

    def take(self, link: Receiver, count: int) -> list[object]:
        """Gives the bodies of so many messages, and of any more that there are."""
        received = [self.client.receive(link) for _ in range(count)] + self.client.drain(link)
        for each in received:
            each.settle()
        return bodies(received)

    def expect(self, filters: Filters, words: str) -> None:
        link = self.attach(filters)
        same(set(in_effect(link)), set(filters))
        got = [body.decode() if isinstance(body, bytes) else body for body in self.take(link, 0)]
        same((filters, got), (filters, words.split()))
        self.client.close(link)


@contextmanager
def fresh_stream(*messages: Message | str) -> Iterator[Stream]:
    with Client() as client:
        stream = Stream(client)
        stream.send(*messages)
        if messages:  # RabbitMQ confirms a message a moment before it can be read
            link = stream.attach(offset("first"))
            stream.take(link, len(messages))
            client.close(link)
        yield stream
    with channel_091() as channel:
        channel.queue_delete(stream.name)


def starts_at_each_form_of_offset() -> None:
    with fresh_stream("a", "b", "c") as stream:
        hour = 3_600_000
        now = int(time.time() * 1000)
        for spec, words in [
            ("first", "a b c"), (symbol("first"), "a b c"), ("last", "c"), ("next", ""),
            (ulong(0), "a b c"), (1, "b c"), (uint(2), "c"), (int32(3), ""), (ulong(1000), ""),
            (timestamp(0), "a b c"), (timestamp(now - hour), "a b c"), (timestamp(now + hour), ""), ("1h", "a b c"), ("7D", "a b c"),
        ]:
            stream.expect(offset(spec), words)
        stream.expect({}, "")
        stream.expect({symbol("mine"): Described(symbol("rabbitmq:stream-offset-spec"), 2)}, "c")
        same(stream.take(stream.attach({symbol("rabbitmq:stream-offset-spec"): "first"}), 3), ["a", "b", "c"])


def follows_the_tail() -> None:
    with fresh_stream("old") as stream:
        links = [stream.attach(filters) for filters in ({}, offset("next"), offset(1))]
        stream.send("a", "b")
        for link in links:
            same(stream.take(link, 2), ["a", "b"])
        stream.send("c")
        for link in links:
            same(stream.take(link, 1), ["c"])


def annotates_each_delivery_with_its_offset() -> None:
    with fresh_stream("plain", Message(body="forged", annotations={symbol("x-stream-offset"): 77, symbol("x-mine"): "kept"})) as stream:
        with channel_091() as channel:
            channel.basic_publish("", stream.name, "from 0-9-1")
        link = stream.attach(offset("first"))
        annotations = [stream.client.receive(link).settle().annotations for _ in range(3)]
        same([(type(each["x-stream-offset"]), each["x-stream-offset"]) for each in annotations], [(int, 0), (int, 1), (int, 2)])
        same(annotations[1]["x-mine"], "kept")


def keeps_its_messages_whatever_the_outcome() -> None:
    with fresh_stream("a", "b", "c", "d", "e") as stream:
        link = stream.attach(offset("first"))
        for outcome in (Delivery.ACCEPTED, Delivery.REJECTED, Delivery.RELEASED, Delivery.MODIFIED):
            stream.client.receive(link).settle(outcome, failed=outcome == Delivery.MODIFIED)
        same(stream.take(link, 1), ["e"])
        same(bodies(stream.client.drain(stream.attach(offset("first"), Link.SND_SETTLED))), ["a", "b", "c", "d", "e"])


def keeps_to_its_credit() -> None:
    with fresh_stream("a", "b", "c") as stream:
        link = stream.attach(offset("first"))
        same([bodies(stream.client.drain(link, 2)) for _ in range(3)], [["a", "b"], ["c"], []])


def filters_by_filter_value() -> None:
    def valued(value: str) -> Message:
        return Message(body=value, annotations={symbol("x-stream-filter-value"): value})

    with fresh_stream(valued("red"), valued("green"), "none", valued("blue")) as stream:
        first, unfiltered = offset("first"), "rabbitmq:stream-match-unfiltered"
        stream.expect(first | named("rabbitmq:stream-filter", "red"), "red")
        stream.expect(first | named("rabbitmq:stream-filter", ["blue", "red"]) | named(unfiltered, False), "red blue")
        stream.expect(first | named("rabbitmq:stream-filter", "green") | named(unfiltered, True), "green none")
        stream.expect(first | named(unfiltered, True), "red green none blue")
        stream.expect(first | named("rabbitmq:stream-filter", "red") | sql("h.priority = 5"), "")


ID = uuid.UUID("00112233-4455-6677-8899-aabbccddeeff")
SAMPLES = (
    Message(body="full", id=ulong(2**64 - 1), user_id=b"guest", address="there", subject="order.new", reply_to="back",
            correlation_id=ID, content_type="text/plain", content_encoding="gzip", expiry_time=4102444800.0,
            creation_time=1700000000.5, group_id="g1", group_sequence=6, reply_to_group_id="g2", priority=7,
            properties={"n": byte(7), "s": "apple", "b": True, "order-id": "&1", "t": timestamp(1500), "c": char("A"),
                        "f": float32(0.5), "void": None, "a[0]": 1, "JMSType": "mine"}),
    Message(body="other", id="id-2", subject="order.paid", correlation_id=b"\x00\xff",
            properties={"n": 8.0, "s": symbol("50%_off"), "b": False, "u": ID}),
    Message(body="odd", subject="refund", properties={"n": "7", "s": 1, "b": "true"}),
    Message(body="bare"),
)


def filters_by_properties() -> None:
    with fresh_stream(*SAMPLES) as stream:
        for filters, words in [
            (properties({"subject": "refund"}), "odd"), (properties({"subject": "&p:order."}), "full other"),
            (properties({"subject": "&s:.paid", "message-id": "&p:id"}), "other"), (properties({"subject": "order"}), ""),
            (properties({"message-id": ulong(2**64 - 1)}), "full"), (properties({"message-id": ulong(2**64 - 2)}), ""),
            (properties({"correlation-id": ID}), "full"), (properties({"correlation-id": b"\x00\xff"}), "other"),
            (properties({"user-id": b"guest", "to": "there", "reply-to": "back", "content-type": symbol("text/plain"),
                         "content-encoding": symbol("gzip"), "absolute-expiry-time": timestamp(4102444800000),
                         "creation-time": timestamp(1700000000500), "group-id": "g1", "group-sequence": uint(6),
                         "reply-to-group-id": "&s:2"}), "full"),
            (application_properties({"n": ulong(7)}), "full"), (application_properties({"n": 8}), "other"),
            (application_properties({"n": "7"}), "odd"), (application_properties({"n": None}), "full other odd"),
            (application_properties({"void": None}), "full"), (application_properties({"s": "&p:50%_"}), "other"),
            (application_properties({"s": "&p:_"}), ""), (application_properties({"order-id": "&&1", "a[0]": 1}), "full"),
            (application_properties({"b": False, "u": ID}), "other"),
            (application_properties({"t": timestamp(1500), "c": char("A"), "f": 0.5}), "full"),
            (properties({"subject": "&p:order"}) | application_properties({"b": True}), "full"),
        ]:
            stream.expect(offset("first") | filters, words)


def filters_by_sql() -> None:
    with fresh_stream(*SAMPLES) as stream:
        for text, words in {
            "n = 7": "full", "n != 7": "other odd", "NOT (n > 7)": "full odd", "n IS NULL": "bare", "void IS NOT NULL": "",
            "n / 2 = 3.5": "full", "n % 2 = 0": "", "NOT (n + 1 = 8)": "other", "NOT (n / 0 = 1)": "", "-n < -7": "other",
            "n * 9223372036854775807 > 0": "full other", "n = 0.8E1": "other", "n IN (8, '7')": "other odd",
            "n NOT IN (missing, 3 + 4)": "other odd", "b": "full", "NOT b": "other", "b <> TRUE": "other odd",
            "b OR n = 8 AND FALSE": "full", "NOT n = 7 AND b = FALSE": "other", "(n = 7) = b": "full other", "1": "",
            "s > 'a'": "full", 's = "apple"': "full", "s NOT LIKE 'a%'": "other", "s LIKE '_0!%!_%' ESCAPE '!'": "other",
            "[order-id] = '&1' AND [a[[0]]] = 1": "full", "a.n = 7 AND application_properties.b": "full", "JMSType = 'mine'": "full",
            "t = 1500 AND f = 0.5": "full", "c = 65": "full", "u = 0x00112233445566778899AABBCCDDEEFF": "other",
            "h.priority > 4": "full", "header.priority = 4": "other odd bare",
            "p.subject LIKE 'order.%'": "full other", "properties.subject IS NULL": "bare",
            "p.message_id = 18446744073709551615": "full", "p.message_id % 10 = 5": "full", "p.correlation_id = 0x00FF": "other",
            "p.user_id = 'guest' AND p.to = 'there' AND p.reply_to < 'c' AND p.content_type = 'text/plain'": "full",
            "p.content_encoding IN ('gzip') AND p.group_id < p.reply_to_group_id AND p.group_sequence % 3 = 0": "full",
            "p.creation_time = 1700000000500": "full", "p.absolute_expiry_time > UTC() AND p.creation_time < UTC() - 1000": "full",
        }.items():
            stream.expect(offset("first") | sql(text), words)


def filters_what_came_by_0_9_1() -> None:
    with fresh_stream() as stream, channel_091() as channel:
        tail = stream.attach({})
        channel.basic_publish("", stream.name, "full", pika.BasicProperties(
            message_id=f"urn:uuid:{ID}", correlation_id="c", content_type="text/plain", timestamp=1700000000, app_id="app",
            priority=7, user_id="guest", headers={"n": 7, "s": "apple", "at": datetime.datetime(1970, 1, 1, 0, 1), "x-note": 1}))
        channel.basic_publish("", stream.name, "bare")
        stream.take(tail, 2)
        for filters, words in [
            (properties({"message-id": ID, "correlation-id": "c", "creation-time": timestamp(1700000000000)}), "full"),
            (sql("p.group_id = 'app' AND p.content_type = 'text/plain' AND p.user_id = 'guest' AND h.priority = 7"), "full"),
            (sql("n = 7 AND s = 'apple' AND at = 60000"), "full"), (sql("[x-note] IS NULL"), "full bare"),
            (sql("p.message_id IS NULL AND p.to IS NULL"), "bare"),
        ]:
            stream.expect(offset("first") | filters, words)


def applies_no_invalid_filter() -> None:
    """RabbitMQ leaves such a filter out of its answer, for the client to detach. Cairn refuses the link."""
    with fresh_stream() as stream:
        for filters in [
            *map(sql, ["", "n = ", "b and b", "n BETWEEN 1 AND 2", "UPPER(s) = 'A'", "h.ttl = 1", "m.x = 1", "p.colour = 1",
                       "p.group-id = 'g'", "n = NULL", "n = .5", "_n = 1", "date = 1", "s LIKE 'a!' ESCAPE '!'"]),
            properties({"colour": "red"}), properties({"subject": 1}), properties({"subject": None}),
            application_properties({"s": "&x"}), offset(True), offset(-1), named("rabbitmq:stream-filter", 1),
        ]:
            if os.environ["BROKER"] == "RabbitMQ":
                same((filters, in_effect(stream.attach(filters))), (filters, {}))
            else:
                with refused("amqp:invalid-field"):
                    stream.attach(filters)


run(f"Proton {'.'.join(map(str, proton.VERSION))}",
    starts_at_each_form_of_offset,
    follows_the_tail,
    annotates_each_delivery_with_its_offset,
    keeps_its_messages_whatever_the_outcome,
    keeps_to_its_credit,
    filters_by_filter_value,
    filters_by_properties,
    filters_by_sql,
    filters_what_came_by_0_9_1,
    applies_no_invalid_filter)
