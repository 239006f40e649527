import java.util.*;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQDestination;

/** Temporary queues and topics, and the advisories by which other connections know of them. */
class Temporaries extends Scenario {
    static final String QUEUE = "temporary queue", TOPIC = "temporary topic";

    static void delete(Destination temporary) throws JMSException {
        if (temporary instanceof TemporaryQueue queue) queue.delete();
        else ((TemporaryTopic) temporary).delete();
    }

    static void awaitKnown(ActiveMQConnection by, Destination temporary, boolean known) throws Exception {
        eventually(() -> same(!by.isDeleted((ActiveMQDestination) temporary), known));
    }

    @Case(each = {QUEUE, TOPIC})
    void aReplyReachesTheRequester(String kind) throws Exception {
        var server = connect();
        var serving = session(server, AUTO);
        var requests = serving.createConsumer(queue);
        for (var text : numbers(0, 20)) {
            var replies = subscribe(session, kind);
            var request = message(text);
            request.setJMSReplyTo(source(replies));
            send(queue, request);
            // No wait here: the advisory has to arrive before the request does.
            send(serving, next(requests).getJMSReplyTo(), "re " + text);
            expect(replies, "re " + text);
            replies.close();
            delete(source(replies));
        }
    }

    @Case
    void requestorsWork() throws Exception {
        var serving = session(connect(), AUTO);
        for (var requests : List.of(queue, topic)) {
            var consumer = session(connect(), AUTO).createConsumer(requests);
            inBackground(() -> send(serving, next(consumer).getJMSReplyTo(), "answer"));
        }
        var byQueue = new QueueRequestor(connection.createQueueSession(false, AUTO), queue);
        same(text(byQueue.request(message("question"))), "answer");
        byQueue.close();
        var byTopic = new TopicRequestor(connection.createTopicSession(false, AUTO), topic);
        same(text(byTopic.request(message("question"))), "answer");
        byTopic.close();
    }

    @Case(each = {QUEUE, TOPIC})
    void aLaterConnectionHearsOfIt(String kind) throws Exception {
        var consumer = subscribe(session, kind);
        var later = connect();
        awaitKnown(later, source(consumer), true);
        send(session(later, AUTO), source(consumer), "a");
        expectOnly(consumer, "a");
    }

    @Case(each = {QUEUE, TOPIC})
    void onlyItsConnectionConsumes(String kind) throws Exception {
        var temporary = destination(kind);
        fails(InvalidDestinationException.class, () -> session(connect(), AUTO).createConsumer(temporary));
        expectOnly(session(AUTO).createConsumer(temporary));
    }

    @Case
    void aQueueKeepsMessagesBeyondItsSessionAndConsumers() throws Exception {
        var in = session(CLIENT);
        var temporary = in.createTemporaryQueue();
        send(temporary, "a", "b");
        expect(in.createConsumer(temporary), "a");
        in.close();
        expectLeft(temporary, "a", "b");
    }

    @Case
    void aTopicCopiesToItsSubscribersAndKeepsNothing() throws Exception {
        var temporary = session.createTemporaryTopic();
        send(temporary, "before");
        var all = session.createConsumer(temporary);
        var some = session.createConsumer(temporary, "n = 2");
        for (int n = 1; n <= 2; n++) send(temporary, message("" + n, "n", n));
        expect(some, "2");
        expectOnly(all, "1", "2");
    }

    @Case(each = {QUEUE, TOPIC})
    void itCannotBeDeletedInUse(String kind) throws Exception {
        var consumer = subscribe(session, kind);
        fails(JMSException.class, () -> delete(source(consumer)));
        expectOnly(consumer);
        consumer.close();
        delete(source(consumer));
        fails(InvalidDestinationException.class, () -> session.createConsumer(source(consumer)));
    }

    @Case(each = {QUEUE + ",delete", QUEUE + ",close", QUEUE + ",cut", TOPIC + ",delete", TOPIC + ",close", TOPIC + ",cut"})
    void othersHearOfItsEnd(String how) throws Exception {
        var temporary = destination(how.split(",")[0]);
        var sender = connect();
        awaitKnown(sender, temporary, true);
        send(session(sender, AUTO), temporary, "unread");
        switch (how.split(",")[1]) {
            case "delete" -> delete(temporary);
            case "close" -> connection.close();
            default -> cut(connection);
        }
        awaitKnown(sender, temporary, false);
        var in = session(sender, AUTO);
        fails(InvalidDestinationException.class, () -> in.createProducer(null).send(temporary, in.createMessage()));
        refuses(() -> in.createProducer(temporary));
    }

    @Case
    void advisoriesOutlastTheirPrefetch() throws Exception {
        var watcher = connect();
        for (int i = 0; i < 600; i++) session.createTemporaryTopic().delete();
        awaitKnown(watcher, session.createTemporaryQueue(), true);
    }

    @Case
    void itIsNotPartOfATransaction() throws Exception {
        var in = session(TRANSACTED);
        var temporary = in.createTemporaryQueue();
        send(in, temporary, "dropped");
        in.rollback();
        expectLeft(temporary);
    }

    @Case
    void aTopicHasNoDurableSubscription() throws Exception {
        var temporary = session.createTemporaryTopic();
        refuses(() -> session.createDurableSubscriber(temporary, "s"));
    }
}
