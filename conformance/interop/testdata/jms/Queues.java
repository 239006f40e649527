import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import org.apache.activemq.command.ActiveMQDestination;

/** Which consumer of a queue gets which message, and in what order. */
class Queues extends Scenario {
    @Case
    void aBacklogLargerThanThePrefetchArrivesInOrder() throws Exception {
        fill(queue, 1500);
        expectLeft(queue, numbers(0, 1500));
    }

    @Case
    void transientMessagesWaitForAConsumer() throws Exception {
        for (var text : numbers(0, 50)) send(queue, message(text), DeliveryMode.NON_PERSISTENT, 4, 0);
        reconnect();
        expectLeft(queue, numbers(0, 50));
    }

    @Case
    void competingConsumersGetEachMessageOnce() throws Exception {
        var inbox = new LinkedBlockingQueue<Message>();
        for (int i = 0; i < 3; i++) session(connect("jms.prefetchPolicy.all=5"), AUTO).createConsumer(queue).setMessageListener(inbox::add);
        fill(queue, 300);
        var seen = new HashSet<String>();
        for (int i = 0; i < 300; i++) check(seen.add(text(take(inbox))), "no message comes twice");
        send(queue, SENTINEL);
        same(text(take(inbox)), SENTINEL);
    }

    @Case
    void idleConsumersTakeTurns() throws Exception {
        var first = session.createConsumer(queue);
        var second = session.createConsumer(queue);
        send(queue, numbers(0, 10));
        awaitPrefetched(first, 5);
        awaitPrefetched(second, 5);
    }

    @Case(options = {"", NO_PREFETCH, "jms.messagePrioritySupported=true"})
    void aBacklogIsOrderedByPriority() throws Exception {
        for (var text : List.of("4a", "0a", "9a", "4b", "7a", "9b")) send(queue, message(text), DeliveryMode.PERSISTENT, text.charAt(0) - '0', 0);
        expectLeft(queue, "9a", "9b", "7a", "4a", "4b", "0a");
    }

    @Case(options = "jms.messagePrioritySupported=true", each = {"auto", "client", "transacted"})
    void aClientThatReordersAcknowledgesWhatItHasSeen(String mode) throws Exception {
        var in = session(Acknowledgements.mode(mode));
        var consumer = in.createConsumer(queue);
        for (int priority : new int[] {1, 9, 5}) send(queue, message("" + priority), DeliveryMode.PERSISTENT, priority, 0);
        awaitPrefetched(consumer, 3);
        expect(consumer, "9").acknowledge();
        if (in.getTransacted()) in.commit();
        in.close();
        expectLeft(queue, "5", "1");
    }

    @Case
    void aGroupStaysWithItsConsumer() throws Exception {
        var consumers = List.of(session.createConsumer(queue), session.createConsumer(queue));
        for (var text : numbers(0, 5)) {
            for (var group : List.of("a", "b")) send(queue, message(group + text, "JMSXGroupID", group));
        }
        for (var consumer : consumers) {
            var group = next(consumer).getStringProperty("JMSXGroupID");
            for (var text : numbers(1, 5)) expect(consumer, group + text);
        }
    }

    @Case
    void aGroupMovesWhenItsConsumerCloses() throws Exception {
        var first = session.createConsumer(queue);
        send(queue, message("0", "JMSXGroupID", "g"));
        expect(first, "0");
        var second = session.createConsumer(queue);
        for (var text : numbers(1, 4)) send(queue, message(text, "JMSXGroupID", "g"));
        expect(first, "1");
        first.close();
        expectOnly(second, "2", "3");
    }

    @Case
    void aConsumerIsToldWhichMessageOpensItsGroup() throws Exception {
        var consumer = session.createConsumer(queue);
        for (var text : numbers(0, 2)) send(queue, message(text, "JMSXGroupID", "g"));
        same(next(consumer).getBooleanProperty("JMSXGroupFirstForConsumer"), true);
        same(next(consumer).getBooleanProperty("JMSXGroupFirstForConsumer"), false);
    }

    @Case
    void aClosedGroupMayMove() throws Exception {
        var first = session.createConsumer(queue);
        send(queue, message("first", "JMSXGroupID", "g"));
        send(queue, message("last", "JMSXGroupID", "g", "JMSXGroupSeq", -1));
        expect(first, "first", "last");
        var preferred = session.createConsumer(queue("q?consumer.priority=5"));
        send(queue, message("anew", "JMSXGroupID", "g"));
        expect(preferred, "anew");
    }

    @Case
    void anExclusiveConsumerGetsAllUntilItCloses() throws Exception {
        var ordinary = session.createConsumer(queue);
        var first = session.createConsumer(queue("q?consumer.exclusive=true"));
        var second = session.createConsumer(queue("q?consumer.exclusive=true"));
        for (var active : List.of(first, second, ordinary)) {
            send(queue, numbers(0, 4));
            expectOnly(active, queue, numbers(0, 4));
            active.close();
        }
    }

    @Case(options = "jms.exclusiveConsumer=true&" + PREFETCH_ONE)
    void aStandbyTakesOverWhatALostConsumerHeld() throws Exception {
        var lost = connect();
        var active = session(lost, CLIENT).createConsumer(queue);
        var standby = session.createConsumer(queue);
        send(queue, "a", "b", "c");
        expect(active, "a");
        cut(lost);
        expectOnly(standby, "a", "b", "c");
    }

    @Case
    void aConsumerOfHigherPriorityIsFilledFirst() throws Exception {
        var low = session.createConsumer(queue("q?consumer.priority=1"));
        var high = session.createConsumer(queue("q?consumer.priority=2&consumer.prefetchSize=3"));
        send(queue, numbers(0, 5));
        expect(low, "3", "4");
        expect(high, "0", "1", "2");
    }

    @Case
    void noLocalLeavesAConnectionsOwnMessagesToOthers() throws Exception {
        var consumer = session.createConsumer(queue, null, true);
        send(queue, "local");
        send(session(connect(), AUTO), queue, "remote");
        expect(consumer, "remote");
        expectLeft(queue, "local");
    }

    @Case
    void destroyingAQueueDropsItsMessages() throws Exception {
        send(queue, "a");
        connection.destroyDestination((ActiveMQDestination) queue);
        expectLeft(queue);
    }

    @Case
    void aQueueWithAConsumerCannotBeDestroyed() throws Exception {
        var consumer = session.createConsumer(queue);
        fails(JMSException.class, () -> connection.destroyDestination((ActiveMQDestination) queue));
        expectOnly(consumer);
    }

    @Case
    void destroyingWhatIsUnusedSucceeds() throws Exception {
        send(topic, "a");
        connection.destroyDestination((ActiveMQDestination) topic);
        connection.destroyDestination((ActiveMQDestination) queue);
        expectLeft(queue);
    }
}
