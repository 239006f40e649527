"""Qpid Proton, in what is not particular to JMS."""

import os
import queue
import random
import uuid
from contextlib import contextmanager

import pika
import proton
import stomp
from proton import Delivery, Link, Message, int32, symbol, ulong

from proton_client import Client, bodies, channel_091, refused
from scenarios import run, same

# Each encoding of each type, the wasteful ones too: a broker that decodes and encodes again would change those.
EVERY_TYPE = [bytes.fromhex(value) for value in """
    40 41 42 5601 50ff 60ffff 43 5207 7000000007 44 5307 80ffffffffffffffff 5180 618000 54ff 71ffffffff 55ff
    818000000000000000 727fc00001 828000000000000000 7422500001 842238000000000001 9422080000000000000000000000000001
    730001f600 83ffffffffffffffff 98000102030405060708090a0b0c0d0e0f a000 b00000000200ff a103e29883 b10000000161
    a30161 b30000000161 45 c003024142 d0000000050000000140 c10502a1016140 d10000000700000002530145
    e00402500102 f00000000d00000002710000000100000002 e0070200530150aabb 00a303783a79a10161 0080000000010000000245
""".split()]


def section(code, value):
    return b"\x00\x53" + bytes([code]) + value


def compound(constructor, items):
    content = len(items).to_bytes(4, "big") + b"".join(items)
    return bytes([constructor]) + len(content).to_bytes(4, "big") + content


def text(value, constructor=0xA1):
    return bytes([constructor, len(value)]) + value.encode()


def declare(**arguments):
    name = f"proton.{uuid.uuid4()}"
    with channel_091() as channel:
        channel.queue_declare(name, durable=True, arguments={f"x-{k.replace('_', '-')}": v for k, v in arguments.items()})
    return name


@contextmanager
def links(**arguments):
    address = "/queues/" + declare(**arguments)
    with Client() as client:
        yield client, client.sender(address), client.receiver(address)


def keeps_every_encoding_of_every_type():
    with links() as (client, sender, receiver):
        for value in EVERY_TYPE:
            client.send(sender, section(0x77, value))
            got = client.receive(receiver)
            assert got.encoded.endswith(section(0x77, value)), f"sent {value.hex()}, got {got.encoded.hex()}"
            got.delivery.update(Delivery.ACCEPTED)
            got.delivery.settle()


def keeps_every_section_byte_for_byte():
    simple = [value for value in EVERY_TYPE if 0x40 <= value[0] < 0xC0 and value != b"\x45"]
    header = section(0x70, compound(0xD0, [b"\x41", b"\x50\x07"]))
    for_this_hop = section(0x71, compound(0xD1, [text("x-opt-hop", 0xA3), b"\x41"]))
    annotations = section(0x72, compound(0xD1, [text("x-opt-note", 0xA3), b"\x54\x07"]))
    properties = section(0x73, compound(0xD0, [
        b"\x98" + bytes(range(16)), text("guest", 0xA0), text("to"), text("subject"), text("reply"), b"\x53\x09",
        text("a/b", 0xA3), text("gzip", 0xA3), b"\x83" + (1 << 42).to_bytes(8, "big"), b"\x83" + bytes(7) + b"\x01",
        text("group"), b"\x52\x03", text("reply group")]))
    own = section(0x74, compound(0xD1, [part for n, v in enumerate(simple) for part in (text(f"p{99 - n}"), v)]))
    footer = section(0x78, compound(0xD1, [text("x-opt-sum", 0xA3), text("abc", 0xA0)]))
    with links() as (client, sender, receiver):
        for body in (
            section(0x75, text("one", 0xA0)) + section(0x75, b"\xa0\x00") + section(0x75, text("three", 0xA0)),
            section(0x76, compound(0xD0, EVERY_TYPE)) + section(0x76, b"\x45"),
            section(0x77, compound(0xD0, EVERY_TYPE)),
        ):
            bare = properties + own + body
            client.send(sender, header + for_this_hop + annotations + bare + footer)
            got = client.receive(receiver)
            same(got.encoded[-len(bare + footer):].hex(), (bare + footer).hex())
            front = Message()
            front.decode(got.encoded[:-len(bare + footer)])
            same((front.durable, front.priority, front.delivery_count), (True, 7, 0))
            same(front.annotations["x-opt-note"], 7)
            assert not front.instructions, "delivery annotations are for one hop"


def moves_a_large_message_through_small_frames_and_a_small_window():
    address, body = "/queues/" + declare(), random.Random(1).randbytes(300_000)
    client = Client()
    client.transport.max_frame_size = 1024
    with client:
        narrow = client.connection.session()
        narrow.incoming_capacity = 4 * 1024
        narrow.open()
        client.send(client.sender(address), Message(body, durable=True), Message("next"))
        receiver = client.receiver(address, session=narrow)
        receiver.flow(2)
        same([client.receive(receiver).settle().body for _ in range(2)], [body, "next"])
        assert client.transport.frames_input > 290


def forgets_an_aborted_transfer():
    with links() as (client, sender, receiver):
        client.wait(lambda: sender.credit)
        aborted = sender.delivery("aborted")
        sender.stream(Message("x" * 1000).encode()[:500])
        client.wait(lambda: client.session.outgoing_bytes == 0)
        aborted.abort()
        client.send(sender, Message("whole"))
        same(bodies(client.drain(receiver)), ["whole"])


def sends_and_receives_settled():
    address = "/queues/" + declare()
    with Client() as client:
        sender, receiver = client.sender(address, Link.SND_SETTLED), client.receiver(address, Link.SND_SETTLED)
        client.transfer(sender, Message("once")).settle()
        got = client.receive(receiver)
        same((got.message.body, got.delivery.settled), ("once", True))
        client.close(receiver)
        same(client.drain(client.receiver(address)), [])


def mixes_settled_and_unsettled_sends():
    address = "/queues/" + declare()
    with Client() as client:
        sender = client.sender(address, Link.SND_MIXED)
        client.transfer(sender, Message("settled")).settle()
        client.send(sender, Message("unsettled"))
        same(bodies(client.drain(client.receiver(address))), ["settled", "unsettled"])


def counts_only_failed_deliveries():
    with links(queue_type="quorum") as (client, sender, receiver):
        client.send(sender, Message("again", durable=True))
        seen = [
            client.receive(receiver).settle(Delivery.RELEASED),
            client.receive(receiver).settle(Delivery.MODIFIED),
            client.receive(receiver).settle(Delivery.MODIFIED, failed=True),
            client.receive(receiver).settle(Delivery.MODIFIED, failed=True),
            client.receive(receiver).settle(),
        ]
        same([message.delivery_count for message in seen], [0, 0, 0, 1, 2])
        same([message.first_acquirer for message in seen[1:]], [False] * 4)
        same(client.drain(receiver), [])


def dead_letters_what_is_rejected_or_undeliverable_here():
    dead = declare()
    with links(dead_letter_exchange="", dead_letter_routing_key=dead) as (client, sender, receiver):
        letters = client.receiver("/queues/" + dead)
        for outcome, undeliverable in ((Delivery.REJECTED, False), (Delivery.MODIFIED, True)):
            client.send(sender, Message("bad", id=ulong(7), properties={"n": int32(1)}))
            client.receive(receiver).settle(outcome, undeliverable=undeliverable)
            letter = client.receive(letters).settle()
            same((letter.body, letter.id, letter.properties["n"]), ("bad", 7, 1))
            same(letter.annotations["x-first-death-reason"], "rejected")
        same(client.drain(receiver), [])


def keeps_to_its_credit_and_answers_a_drain():
    with links() as (client, sender, receiver):
        same(client.drain(receiver), [])
        client.send(sender, *map(Message, range(5)))
        same(bodies(client.drain(receiver, 2)), [0, 1])
        same(bodies(client.drain(receiver, 10)), [2, 3, 4])
        client.send(sender, Message(5))
        same((receiver.credit, receiver.queued), (0, 0))
        same(client.receive(receiver).message.body, 5)


def takes_back_the_unsettled_from_a_closed_link_or_a_lost_socket():
    address = "/queues/" + declare()
    with Client() as client, Client() as lost:
        client.send(client.sender(address), Message("kept"))
        receiver = client.receiver(address)
        client.receive(receiver)
        client.close(receiver)
        same(lost.receive(lost.receiver(address)).message.body, "kept")
        lost.socket.close()
        again = client.receive(client.receiver(address)).settle()
        same((again.body, again.first_acquirer), ("kept", False))


def refuses_a_wrong_password():
    client = Client()
    client.connection.password = "wrong"
    with refused("amqp:unauthorized-access"), client:
        pass
    same(client.transport.sasl().outcome, proton.SASL.AUTH)


def crosses_to_0_9_1():
    name = declare()
    with Client() as client, channel_091() as channel:
        client.send(client.sender("/queues/" + name), Message(
            b"\x00\xff", inferred=True, durable=True, priority=7, ttl=600, id="m", correlation_id="c", user_id=b"guest",
            content_type=symbol("a/b"), content_encoding=symbol("gzip"), creation_time=1_700_000_000,
            properties={"text": "☃", "long": 1 << 40, "int": int32(-1), "flag": True}))
        _, got, body = next(channel.consume(name))
        same((body, got.delivery_mode, got.priority, got.expiration), (b"\x00\xff", 2, 7, "600000"))
        same((got.message_id, got.correlation_id, got.user_id, got.timestamp), ("m", "c", "guest", 1_700_000_000))
        same((got.content_type, got.content_encoding), ("a/b", "gzip"))
        same([got.headers[key] for key in ("text", "long", "int", "flag")], ["☃", 1 << 40, -1, True])


def crosses_from_0_9_1():
    name = declare()
    with Client() as client, channel_091() as channel:
        channel.basic_publish("", name, b"\x00\xff", pika.BasicProperties(
            delivery_mode=2, priority=7, message_id="m", correlation_id="c", content_type="a/b", timestamp=1_700_000_000,
            headers={"text": "☃", "long": 1 << 40, "flag": True}))
        got = client.receive(client.receiver("/queues/" + name)).settle()
        same((got.body, got.inferred, got.durable, got.priority), (b"\x00\xff", True, True, 7))
        same((got.id, got.correlation_id, got.content_type, got.creation_time), ("m", "c", "a/b", 1_700_000_000))
        same([got.properties[key] for key in ("text", "long", "flag")], ["☃", 1 << 40, True])
        same((got.annotations["x-exchange"], got.annotations["x-routing-key"]), ("", name))


def crosses_to_and_from_stomp():
    there, back, frames = declare(), declare(), queue.Queue()
    listener = stomp.ConnectionListener()
    listener.on_message = listener.on_error = frames.put
    other = stomp.Connection12([("127.0.0.1", int(os.environ["STOMP_PORT"]))], vhost="/")
    other.set_listener("", listener)
    other.connect("guest", "guest", wait=True)
    other.subscribe("/amq/queue/" + there, id="s")
    with Client() as client:
        client.send(client.sender("/queues/" + there),
                    Message("naïve".encode(), inferred=True, correlation_id="c", properties={"colour": "red"}))
        frame = frames.get()
        same((frame.body, frame.headers["correlation-id"], frame.headers["colour"]), ("naïve", "c", "red"))
        other.send("/amq/queue/" + back, b"\x00\xff", headers={"correlation-id": "d", "colour": "blue", "persistent": "true"})
        got = client.receive(client.receiver("/queues/" + back)).settle()
        same((got.body, got.correlation_id, got.properties["colour"], got.durable), (b"\x00\xff", "d", "blue", True))
    other.disconnect()


def settles_first_for_a_receiver_that_settles_second():
    address = "/queues/" + declare()
    with Client() as client:
        client.send(client.sender(address), Message("once", durable=True))
        receiver = client.session.receiver("second")
        receiver.source.address = address
        receiver.rcv_settle_mode = Link.RCV_SECOND
        same(client.attach(receiver).remote_rcv_settle_mode, Link.RCV_SECOND)
        delivery = client.receive(receiver).delivery
        delivery.update(Delivery.ACCEPTED)
        same(client.outcome(delivery), Delivery.ACCEPTED)
        delivery.settle()
        client.close(receiver)
        same(client.drain(client.receiver(address)), [])


def understands_the_addresses_of_stomp_and_activemq():
    name = f"proton.{uuid.uuid4()}"
    with Client() as client:
        for addresses in ([name, "/queue/" + name, "queue://" + name], ["/topic/" + name, "topic://" + name]):
            for source in addresses:
                receiver = client.receiver(source)
                for target in addresses:
                    client.send(client.sender(target), Message(target))
                same([got.settle().body for got in client.drain(receiver)], addresses)
                client.close(receiver)


NOT_ON_RABBITMQ = [
    forgets_an_aborted_transfer,  # RabbitMQ objects to Proton's last frame, which says "settled"
    settles_first_for_a_receiver_that_settles_second,
    understands_the_addresses_of_stomp_and_activemq,
]

run(
    "Qpid Proton " + ".".join(map(str, proton.VERSION)),
    keeps_every_encoding_of_every_type,
    keeps_every_section_byte_for_byte,
    moves_a_large_message_through_small_frames_and_a_small_window,
    sends_and_receives_settled,
    mixes_settled_and_unsettled_sends,
    counts_only_failed_deliveries,
    dead_letters_what_is_rejected_or_undeliverable_here,
    keeps_to_its_credit_and_answers_a_drain,
    takes_back_the_unsettled_from_a_closed_link_or_a_lost_socket,
    refuses_a_wrong_password,
    crosses_to_0_9_1,
    crosses_from_0_9_1,
    crosses_to_and_from_stomp,
    *(NOT_ON_RABBITMQ if os.environ["BROKER"] == "Cairn" else []),
)
