"""What Qpid JMS needs of a broker: connections, messages, queues and transactions."""

import time
import uuid
from contextlib import contextmanager

import pika
import proton
from proton import Delivery, Described, Link, byte, char, float32, int32, short, symbol

from proton_client import Client, Refused, channel_091, refused
from qpid_jms import (BYTES, KINDS, MAP, OBJECT, PLAIN, SELECTOR, STREAM, TEXT, Connection, Consumer, Destination, Session,
                      contents)
from scenarios import run, same


@contextmanager
def queue_session(transacted=False):
    with Connection() as connection:
        yield Session(connection, transacted), Destination("queue")


def counts(messages):
    return [(message.body, message.delivery_count) for message in messages]


def is_offered_the_capabilities_that_it_asks_for():
    with Connection() as jms:
        assert set(jms.connection.remote_offered_capabilities) >= set(jms.connection.desired_capabilities)
        assert "amqp:connection-establishment-failed" not in jms.connection.remote_properties


def logs_in_without_a_user():
    jms = Connection()
    jms.transport.sasl().allowed_mechs("ANONYMOUS")
    with jms:
        Session(jms).send(Destination("queue"), "hello")


def gives_a_client_id_to_one_connection_at_a_time():
    client_id = str(uuid.uuid4())
    for _ in range(20):
        with Connection(client_id):
            second = Connection(client_id)
            try:
                with second:
                    raise AssertionError("the client id was given twice")
            except Refused as error:
                same((error.name, error.info), ("amqp:invalid-field", {"invalid-field": "container-id"}))
                assert isinstance(error.info["invalid-field"], symbol)
                assert second.connection.remote_properties["amqp:connection-establishment-failed"]


def tells_a_queue_from_a_topic_of_the_same_name():
    with queue_session() as (session, queue):
        topic = Destination("topic", queue.name)
        consumers = Consumer(session, queue), Consumer(session, topic), Consumer(session, topic)
        for to in (queue, topic):
            session.send(to, f"{to.kind} by capability", producer=session.producer(to), subject="JMSType")
            session.send(to, f"{to.kind} by annotation", subject="JMSType")
        for consumer, kind in zip(consumers, ("queue", "topic", "topic")):
            same(consumer.bodies(), [f"{kind} by capability", f"{kind} by annotation"])


def keeps_each_kind_of_message():
    values = [True, byte(-1), short(2), int32(3), 4, float32(0.5), 0.25, "☃", None]
    with queue_session() as (session, queue):
        consumer = Consumer(session, queue)
        for kind, body in (
            (PLAIN, None), (TEXT, None), (TEXT, ""), (TEXT, "☃"), (BYTES, b""), (BYTES, b"\x00\xff"), (OBJECT, b"\xac\xed\x00\x05p"),
            (MAP, {}), (MAP, {"c": char("x"), "b": b"\x00"}), (STREAM, []), (STREAM, [*values, char("x")]),
        ):
            for durable in (True, False):
                sent = session.message(
                    queue, body, kind, reply_to=Destination("topic"), durable=durable, subject="type", correlation_id=b"\x01",
                    ttl=600, expiry_time=time.time() + 600, properties={f"p{n}": v for n, v in enumerate(values)})
                session.send_message(sent)
                got = consumer.receive()
                same((got.durable, got.priority, got.delivery_count), (durable, 4, 0))
                for name in ("body", "id", "address", "reply_to", "subject", "correlation_id", "creation_time", "expiry_time"):
                    same(getattr(got, name), getattr(sent, name))
                same(repr(got.properties), repr(sent.properties))
                same({key: repr(got.annotations[key]) for key in sent.annotations},
                     {key: repr(value) for key, value in sent.annotations.items()})


def reads_the_kind_of_a_message_without_annotations():
    with queue_session() as (session, queue), channel_091() as channel:
        producer = session.producer(queue)
        for message, kind in ((proton.Message("text"), "text"), (proton.Message(b"data", inferred=True), "bytes")):
            session.send_message(message, producer)
            _, properties, body = channel.basic_get(queue.name, auto_ack=True)
            same(((properties.headers or {}).get("x-jms-body", "bytes"), len(body)), (kind, 4))


def names_the_kind_of_a_message_from_another_protocol():
    with queue_session() as (session, queue), channel_091() as channel:
        consumer = Consumer(session, queue)
        for name, sent, kind, body in (
            ("text", "☃", TEXT, "☃"), ("bytes", "b", BYTES, b"b"), ("map", '{"a":"b"}', MAP, {"a": "b"}),
            ("stream", '["a",true]', STREAM, ["a", True]),
        ):
            channel.basic_publish("", queue.name, sent, pika.BasicProperties(headers={"x-jms-body": name}))
            got = consumer.receive()
            same((got.annotations["x-opt-jms-msg-type"], got.body), (kind, body))
            assert isinstance(got.annotations["x-opt-jms-msg-type"], byte)
            assert got.id.startswith("ID:"), got.id


def answers_a_request_from_another_protocol():
    with queue_session() as (session, queue), channel_091() as channel:
        consumer = Consumer(session, queue)
        replies = channel.queue_declare("", exclusive=True).method.queue
        channel.basic_publish("", queue.name, "ping", pika.BasicProperties(reply_to=replies))
        request = consumer.receive()
        reply_to = Destination(KINDS[request.annotations["x-opt-jms-reply-to"]], request.reply_to)
        session.send(reply_to, "pong", producer=session.producer(reply_to), correlation_id=request.id)
        _, properties, body = channel.basic_get(replies, auto_ack=True)
        same((body, properties.correlation_id), (b"pong", request.id))


def selects_by_headers_and_properties():
    for selector, fields in {
        "JMSType = 't'": {"subject": "t"},
        "JMSMessageID = 'ID:1'": {"id": "ID:1"},
        "JMSCorrelationID = 'c'": {"correlation_id": "c"},
        "JMSTimestamp = 5000": {"creation_time": 5},
        "JMSPriority <> 4": {"priority": 0},
        "JMSDeliveryMode = 'NON_PERSISTENT'": {"durable": False},
        "JMSXGroupID = 'g' AND JMSXGroupSeq = 2": {"group_id": "g", "group_sequence": 2},
        "b + s + i + l = 2 AND f < 1.0 AND d = 0.25 AND yes AND nothing IS NULL": {"properties": {
            "b": byte(-1), "s": short(1), "i": int32(1), "l": 1, "f": float32(0.5), "d": 0.25, "yes": True, "nothing": None}},
    }.items():
        with queue_session() as (session, queue):
            session.send(queue, "other")
            session.send(queue, "match", **fields)
            same((selector, Consumer(session, queue, selector=selector).bodies()), (selector, ["match"]))
            same(Consumer(session, queue).bodies(), ["other"])


def knows_a_filter_by_its_descriptor():
    with queue_session() as (session, queue), Client() as client:
        session.send(queue, "other")
        session.send(queue, "match", subject="t")
        for descriptor in (SELECTOR, symbol("apache.org:selector-filter:string")):
            filters = {symbol("any name"): Described(descriptor, "JMSType = 't'")}
            link = client.session.receiver(str(descriptor))
            link.source.address = queue.name
            link.source.filter.put_object(filters)
            same(contents(client.attach(link).remote_source.filter), filters)
            same([got.settle(Delivery.RELEASED).body for got in client.drain(link)], ["match"])
            client.close(link)


def refuses_a_link_with_a_null_terminus_and_a_detach():
    with queue_session() as (session, queue):
        for filters in ({symbol("jms-selector"): Described(SELECTOR, "a = = 1")}, {symbol("x"): Described(symbol("x:y"), 1)}):
            link = session.endpoint.receiver(str(uuid.uuid4()))
            link.source.address = queue.name
            link.source.filter.put_object(filters)
            with refused("amqp:invalid-field", "amqp:not-implemented"):
                session.connection.attach(link)
            same(link.remote_source.type, link.source.UNSPECIFIED)
            link.close()
        session.send(queue, "the session lives")
        same(Consumer(session, queue, no_local=True).bodies(), ["the session lives"])


def browses_without_consuming():
    with queue_session() as (session, queue):
        same(Consumer(session, queue, browser=True).bodies(), [])
        session.close()
        session = Session(session.connection)
        session.connection.send(session.producer(queue), *(
            session.message(queue, str(n), properties={"n": n}) for n in range(1100)))  # more than the prefetch
        everything = [str(n) for n in range(1100)]
        browser = Consumer(session, queue, browser=True)
        same(browser.link.remote_snd_settle_mode, Link.SND_SETTLED)
        assert browser.take().delivery.settled
        same(browser.bodies(), everything[1:])
        same(Consumer(session, queue, browser=True, selector="n = 1099").bodies(), ["1099"])
        same(counts(Consumer(session, queue).receive_all()), [(body, 0) for body in everything])


def receives_without_waiting_what_was_just_sent():
    with queue_session() as (session, queue), Connection() as other:
        consumer, sender = Consumer(session, queue), Session(other)
        for n in range(50):
            same(consumer.bodies(), [])
            sender.send(queue, str(n), durable=n % 2 == 0)
            same(consumer.bodies(), [str(n)])


def delivers_by_priority():
    with queue_session() as (session, queue):
        for priority in (0, 4, 9, 5):
            session.send(queue, str(priority), priority=priority)
        same(Consumer(session, queue).bodies(), ["9", "5", "4", "0"])


def expires_and_delays():
    with queue_session() as (session, queue):
        topic = Destination("topic")
        subscriber = Consumer(session, topic)
        due = int(time.time() * 1000) + 300
        session.send(queue, "expired", ttl=0.001, expiry_time=time.time() + 0.001)
        session.send(queue, "in an hour", delivery_time=due + 3_600_000)
        session.send(queue, "due", delivery_time=due)
        session.send(topic, "due", delivery_time=due)
        got = subscriber.receive()
        assert time.time() * 1000 >= due
        same(got.annotations["x-opt-delivery-time"], due)
        consumer = Consumer(session, queue)
        got = consumer.receive()
        same((got.body, got.annotations["x-opt-delivery-time"], consumer.bodies()), ("due", due, []))


def counts_a_delivery_that_the_application_saw_and_no_other():
    with queue_session() as (session, queue):
        session.send(queue, "seen", "unseen", durable=False, delivery_count=5)
        consumer = Consumer(session, queue)
        seen = consumer.take()
        consumer.stop()
        consumer.release_prefetched()
        seen.settle(Delivery.MODIFIED, failed=True)
        consumer.close()
        same(counts(Consumer(session, queue).receive_all()), [("seen", 1), ("unseen", 0)])


def redelivers_in_order_what_a_closed_session_had_not_acknowledged():
    with queue_session() as (session, queue):
        session.send(queue, "acknowledged", "a", "b", "unseen")
        consumer = Consumer(session, queue)
        consumer.receive()
        consumer.stop()
        for received in (consumer.take(), consumer.take()):
            received.settle(Delivery.MODIFIED, failed=True)
        session.close()
        same(counts(Consumer(Session(session.connection), queue).receive_all()), [("a", 1), ("b", 1), ("unseen", 0)])


def takes_back_uncounted_what_a_closed_consumer_had_only_prefetched():
    with queue_session() as (session, queue):
        session.send(queue, "a", "b")
        for _ in range(3):
            consumer = Consumer(session, queue)
            consumer.stop()
            consumer.close()
            consumer.release_prefetched()
        with Connection() as other:
            idle = Session(other)
            Consumer(idle, queue).stop()
            idle.close()
            Consumer(Session(other), queue).stop()
        same(counts(Consumer(session, queue).receive_all()), [("a", 0), ("b", 0)])


def browses_what_a_consumer_has_only_prefetched():
    with queue_session() as (session, queue):
        consumer = Consumer(session, queue)
        session.send(queue, "a", "b")
        consumer.stop()
        same(Consumer(session, queue, browser=True).bodies(), ["a", "b"])
        same(consumer.bodies(), ["a", "b"])
        same(Consumer(session, queue, browser=True).bodies(), [])


def commits_sends_and_receives_together():
    with queue_session(transacted=True) as (session, inputs):
        plain, outputs = Session(session.connection), Destination("queue")
        plain.send(inputs, "in")
        consumer, watcher = Consumer(session, inputs), Consumer(plain, outputs)
        same(consumer.receive().body, "in")
        session.send(outputs, "one")
        session.send(outputs, "two", producer=session.producer(outputs), durable=False)
        same(watcher.bodies(), [])
        session.commit()
        same(watcher.bodies(), ["one", "two"])
        session.close()
        same(Consumer(plain, inputs).bodies(), [])


def redelivers_in_order_after_a_rollback():
    for kind in ("queue", "topic"):
        with Connection() as connection:
            session, destination = Session(connection, transacted=True), Destination(kind)
            consumer = Consumer(session, destination)
            session.send(destination, "a", "b", "unseen")
            session.commit()
            for attempt in range(12):
                same(counts([consumer.receive(), consumer.receive()]), [("a", attempt), ("b", attempt)])
                session.send(destination, "rolled back")
                session.rollback()
            same(counts(consumer.receive_all()), [("a", 12), ("b", 12), ("unseen", 0)])
            session.commit()
            same(consumer.bodies(), [])


def keeps_the_transactions_of_two_sessions_apart():
    with queue_session(transacted=True) as (first, queue):
        second = Session(first.connection, transacted=True)
        first.send(queue, "dropped")
        second.send(queue, "kept")
        first.rollback()
        second.commit()
        same(Consumer(first, queue).bodies(), ["kept"])


def commits_after_its_producer_and_consumer_have_closed():
    with queue_session(transacted=True) as (session, queue):
        plain = Session(session.connection)
        plain.send(queue, "taken", "unseen")
        consumer, producer = Consumer(session, queue), session.producer(queue)
        consumer.receive()
        session.send(queue, "sent", producer=producer)
        session.connection.close(producer)
        consumer.stop()
        consumer.release_prefetched()
        session.commit()
        consumer.close()
        same(counts(Consumer(plain, queue).receive_all()), [("unseen", 0), ("sent", 0)])


def rolls_back_when_the_session_closes_or_the_socket_is_lost():
    for end in (Session.close, lambda session: session.connection.socket.close()):
        with queue_session() as (plain, queue), Connection() as worker:
            plain.send(queue, "in")
            session = Session(worker, transacted=True)
            Consumer(session, queue).receive()
            session.send(queue, "out")
            end(session)
            consumer = Consumer(plain, queue)
            again = consumer.receive()
            same((again.body, again.delivery_count > 0, consumer.bodies()), ("in", True, []))


def receives_more_than_the_prefetch_in_one_transaction():
    with queue_session(transacted=True) as (session, queue):
        session.connection.send(session.producer(queue), *[session.message(queue, "m").encode()] * 1100)
        consumer = Consumer(session, queue)
        same(len(consumer.bodies()), 1100)
        session.commit()
        session.close()
        same(Consumer(Session(session.connection), queue).bodies(), [])


def hears_of_a_full_queue_and_goes_on():
    with queue_session() as (plain, full), channel_091() as channel:
        channel.queue_declare(full.name, durable=True, arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
        plain.send(full, "fits")
        with refused("amqp:resource-limit-exceeded"):
            plain.send(full, "too many")

        session, other = Session(plain.connection, transacted=True), Destination("queue")
        session.send(other, "lost with the rest")
        session.send(full, "too many")
        # With amqp:transaction:rollback, Qpid JMS would report the transaction as in doubt, not as rolled back.
        with refused("amqp:precondition-failed"):
            session.commit()
        session.send(other, "next")
        session.commit()
        same(Consumer(plain, other).bodies(), ["next"])


run(
    "Qpid Proton " + ".".join(map(str, proton.VERSION)),
    is_offered_the_capabilities_that_it_asks_for,
    logs_in_without_a_user,
    gives_a_client_id_to_one_connection_at_a_time,
    tells_a_queue_from_a_topic_of_the_same_name,
    keeps_each_kind_of_message,
    reads_the_kind_of_a_message_without_annotations,
    names_the_kind_of_a_message_from_another_protocol,
    answers_a_request_from_another_protocol,
    selects_by_headers_and_properties,
    knows_a_filter_by_its_descriptor,
    refuses_a_link_with_a_null_terminus_and_a_detach,
    browses_without_consuming,
    receives_without_waiting_what_was_just_sent,
    delivers_by_priority,
    expires_and_delays,
    counts_a_delivery_that_the_application_saw_and_no_other,
    redelivers_in_order_what_a_closed_session_had_not_acknowledged,
    takes_back_uncounted_what_a_closed_consumer_had_only_prefetched,
    browses_what_a_consumer_has_only_prefetched,
    commits_sends_and_receives_together,
    redelivers_in_order_after_a_rollback,
    keeps_the_transactions_of_two_sessions_apart,
    commits_after_its_producer_and_consumer_have_closed,
    rolls_back_when_the_session_closes_or_the_socket_is_lost,
    receives_more_than_the_prefetch_in_one_transaction,
    hears_of_a_full_queue_and_goes_on,
)
