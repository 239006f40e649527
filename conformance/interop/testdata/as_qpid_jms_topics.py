"""What Qpid JMS needs of a broker: topics, subscriptions and temporary destinations."""

import uuid
from contextlib import contextmanager

import proton

from proton_client import refused
from qpid_jms import Connection, Consumer, Destination, Session
from scenarios import run, same

# Qpid JMS throws InvalidDestinationException for the first, and a plain JMSException for the others.
NOT_FOUND = "amqp:not-found"
IN_USE = "amqp:resource-locked", "amqp:precondition-failed", "amqp:not-allowed", "amqp:illegal-state"


def unique():
    return str(uuid.uuid4())


@contextmanager
def new_session(client_id=None):
    with Connection(client_id) as connection:
        yield Session(connection)


def sends_to_a_topic_that_nobody_hears():
    with new_session() as session:
        topic = Destination("topic")
        session.send(topic, "unheard")
        session.send(topic, "unheard", producer=session.producer(topic))
        Consumer(session, topic).close()
        session.send(topic, "unheard")
        subscriber = Consumer(session, topic, selector="JMSType = 't'")
        session.send(topic, "not selected")
        session.send(topic, "heard", subject="t")
        same(subscriber.bodies(), ["heard"])


def leaves_out_its_own_messages_with_no_local():
    for name in (None, "durable"):
        with new_session(unique()) as session, new_session() as other:
            topic = Destination("topic")
            choosy, plain = Consumer(session, topic, name, no_local=True), Consumer(session, topic)
            Session(session.connection).send(topic, "local")
            other.send(topic, "remote")
            same((choosy.bodies(), plain.bodies()), (["remote"], ["local", "remote"]))


def keeps_a_durable_subscription_however_its_consumer_leaves():
    client_id, topic = unique(), Destination("topic")
    with new_session() as publisher:
        for leave in (Consumer.close, lambda consumer: consumer.session.close(), lambda consumer: None):
            with new_session(client_id) as session:
                leave(Consumer(session, topic, "s"))
            publisher.send(topic, "while away")
            with new_session(unique()) as stranger:
                same(Consumer(stranger, topic, "s").bodies(), [])
            with new_session(client_id) as session:
                same(Consumer(session, topic, "s").bodies(), ["while away"])


def resumes_a_durable_subscription_on_the_same_session():
    with new_session(unique()) as session:
        topic = Destination("topic")
        for n in range(10):
            consumer = Consumer(session, topic, "s", selector="JMSPriority = 4")
            same(consumer.bodies(), [str(n - 1)] if n else [])
            consumer.close()
            session.send(topic, str(n))


def starts_a_changed_subscription_afresh():
    for shared, change in ((False, "topic"), (False, "selector"), (False, "no_local"), (True, "topic"), (True, "selector")):
        with new_session(unique()) as session, new_session() as publisher:
            old = Destination("topic")
            Consumer(session, old, "s", shared=shared).close()
            publisher.send(old, "stale")
            new = Destination("topic") if change == "topic" else old
            consumer = Consumer(session, new, "s", shared=shared, no_local=change == "no_local",
                                selector="JMSPriority = 4" if change == "selector" else None)
            publisher.send(new, "fresh")
            same((change, consumer.bodies()), (change, ["fresh"]))


def leaves_out_its_client_ids_messages_while_a_no_local_subscriber_is_away():
    client_id, topic = unique(), Destination("topic")
    with new_session(client_id) as session:
        Consumer(session, topic, "s", no_local=True).close()
        session.send(topic, "same connection")
    with new_session(client_id) as session, new_session() as other:
        session.send(topic, "same client id")
        other.send(topic, "remote")
        same(Consumer(session, topic, "s", no_local=True).bodies(), ["remote"])


def unsubscribes():
    for client_id, shared in ((unique(), False), (unique(), True), (None, True)):
        name, topic = unique(), Destination("topic")
        with new_session(client_id) as session:
            with refused(NOT_FOUND):
                session.connection.unsubscribe(name)
            Consumer(session, topic, name, shared=shared, selector="JMSPriority = 4").close()
            session.send(topic, "dropped")
        with new_session(client_id) as session:
            assert session.connection.unsubscribe(name).endswith(topic.name)
            with refused(NOT_FOUND):
                session.connection.unsubscribe(name)
            consumer = Consumer(session, topic, name, shared=shared, selector="JMSPriority = 4")
            same(consumer.bodies(), [])
            session.send(topic, "prefetched")
            consumer.take()
            consumer.close()
            session.connection.unsubscribe(name)


def shares_a_subscription_among_links():
    for client_id in (unique(), None):
        for durable in (True, False):
            with new_session(client_id) as session:
                name, topic = unique(), Destination("topic")
                consumers = [Consumer(session, topic, name, shared=True, durable=durable) for _ in range(3)]
                sent = [str(n) for n in range(9)]
                session.send(topic, *sent)
                shares = [consumer.bodies() for consumer in consumers]
                same(sorted(sum(shares, [])), sent)
                assert all(shares), shares

                consumers[0].close()
                consumers[1].close()
                session.send(topic, "to the last")
                same(consumers[2].bodies(), ["to the last"])
                consumers[2].close()
                session.send(topic, "while away")
                same(Consumer(session, topic, name, shared=True, durable=durable).bodies(), ["while away"] if durable else [])


def shares_a_global_subscription_among_connections():
    for durable in (True, False):
        name, topic = unique(), Destination("topic")
        with new_session() as first, new_session() as second:
            leaver, stayer = (Consumer(session, topic, name, shared=True, durable=durable) for session in (first, second))
            first.send(topic, "a", "b")
            leaver.stop()
            leaver.close()
            same(sorted(stayer.bodies()), ["a", "b"])


def keeps_subscriptions_of_one_name_apart():
    name, topic = unique(), Destination("topic")
    with new_session(unique()) as first, new_session(unique()) as second, new_session() as without_id:
        consumers = [Consumer(session, topic, name, shared=True, durable=durable)
                     for session in (first, second, without_id) for durable in (True, False)]
        first.send(topic, "for each")
        same([consumer.bodies() for consumer in consumers], [["for each"]] * 6)


def neither_changes_nor_deletes_a_subscription_in_use():
    for durable in (True, False):
        name, topic = unique(), Destination("topic")
        with new_session() as session, new_session() as other:
            consumer = Consumer(session, topic, name, shared=True, durable=durable)
            session.send(topic, "before")
            with refused(*IN_USE):
                Consumer(other, Destination("topic"), name, shared=True, durable=durable)
            with refused(*IN_USE):
                Consumer(other, topic, name, shared=True, durable=durable, selector="a = 1")
            with refused(*IN_USE) if durable else refused(NOT_FOUND):
                other.connection.unsubscribe(name)
            session.send(topic, "after")
            same(consumer.bodies(), ["before", "after"])


def gives_an_unshared_subscription_one_consumer():
    with new_session(unique()) as session:
        topic = Destination("topic")
        consumer = Consumer(session, topic, "s")
        for shared in (False, True):
            with refused(*IN_USE):
                Consumer(Session(session.connection), topic, "s", shared=shared)
        session.send(topic, "kept")
        same(consumer.bodies(), ["kept"])


def replies_to_a_temporary_destination():
    for kind in ("queue", "topic"):
        with new_session() as client, new_session() as server:
            requests, replies = Destination("queue"), client.connection.temporary(kind)
            consumer = Consumer(client, replies)
            client.send(requests, "ping", reply_to=replies)
            request = Consumer(server, requests).receive()
            same((request.reply_to, request.annotations["x-opt-jms-reply-to"]), (replies.name, replies.annotation))
            server.send(replies, "by the relay")
            server.send(replies, "by a producer", producer=server.producer(replies))
            same(consumer.bodies(), ["by the relay", "by a producer"])
            with refused("amqp:unauthorized-access", *IN_USE):
                Consumer(server, replies)


def keeps_a_temporary_queue_beyond_consumers_and_sessions():
    with new_session() as first:
        queue = first.connection.temporary("queue")
        Consumer(first, queue).close()
        first.send(queue, "kept")
        first.close()
        second = Session(first.connection)
        same(Consumer(second, queue, browser=True).bodies(), ["kept"])
        same(Consumer(second, queue).bodies(), ["kept"])


def copies_a_temporary_topic_to_each_subscriber():
    with new_session() as session, new_session() as other:
        topic = session.connection.temporary("topic")
        other.send(topic, "unheard")
        other.send(topic, "unheard", producer=other.producer(topic))
        consumers = [Consumer(session, topic), Consumer(session, topic, selector="JMSType = 't'"),
                     Consumer(session, topic, no_local=True)]
        session.send(topic, "local", subject="t")
        other.send(topic, "remote")
        same([consumer.bodies() for consumer in consumers], [["local", "remote"], ["local"], ["remote"]])


def ends_a_temporary_destination_with_its_link_or_connection():
    for kind in ("queue", "topic"):
        for by_link in (True, False):
            with new_session() as other, Connection() as owner:
                gone = owner.temporary(kind)
                producer = other.producer(gone)
                other.send(gone, "in time", producer=producer)
                if by_link:
                    owner.close(gone.creator)
                else:
                    owner.close(owner.connection)
                with refused(NOT_FOUND):
                    other.send(gone, "late", producer=producer)
                with refused(NOT_FOUND):
                    other.send(gone, "late")
                with refused(NOT_FOUND):
                    other.producer(gone)
                with refused(NOT_FOUND):
                    Consumer(other, gone)
                other.send(Destination("queue"), "the relay lives")


run(
    "Qpid Proton " + ".".join(map(str, proton.VERSION)),
    sends_to_a_topic_that_nobody_hears,
    leaves_out_its_own_messages_with_no_local,
    keeps_a_durable_subscription_however_its_consumer_leaves,
    resumes_a_durable_subscription_on_the_same_session,
    starts_a_changed_subscription_afresh,
    leaves_out_its_client_ids_messages_while_a_no_local_subscriber_is_away,
    unsubscribes,
    shares_a_subscription_among_links,
    shares_a_global_subscription_among_connections,
    keeps_subscriptions_of_one_name_apart,
    neither_changes_nor_deletes_a_subscription_in_use,
    gives_an_unshared_subscription_one_consumer,
    replies_to_a_temporary_destination,
    keeps_a_temporary_queue_beyond_consumers_and_sessions,
    copies_a_temporary_topic_to_each_subscriber,
    ends_a_temporary_destination_with_its_link_or_connection,
)
