import java.util.*;
import javax.jms.*;

class Browsers extends Scenario {
    @Case(options = {"", PREFETCH_ONE, NO_PREFETCH, "jms.optimizeAcknowledge=true"})
    void browsingTakesNothing() throws Exception {
        same(browse(queue, null), List.of());
        send(queue, "a", "b", "c");
        for (int i = 0; i < 2; i++) same(browse(queue, null), List.of("a", "b", "c"));
        var consumer = session.createConsumer(queue);
        expectDelivery(1, consumer, "a", "b", "c");
        consumer.close();
        same(browse(queue, null), List.of());
    }

    @Case(options = "jms.prefetchPolicy.all=10")
    void aBrowserReadsPastItsPrefetch() throws Exception {
        fill(queue, 300);
        same(browse(queue, null), List.of(numbers(0, 300)));
    }

    @Case(each = {"client", "transacted", "dups-ok", "individual"}, options = {"", "jms.prefetchPolicy.all=2"})
    void browsingTakesNothingInMode(String mode) throws Exception {
        fill(queue, 7);
        var in = session(Acknowledgements.mode(mode));
        var all = in.createBrowser(queue).getEnumeration();
        for (var text : numbers(0, 7)) {
            check(all.hasMoreElements(), "there is more");
            same(text((Message) all.nextElement()), text);
        }
        check(!all.hasMoreElements(), "that is all");
        if (in.getTransacted()) in.commit();
        in.close();
        expectLeft(queue, numbers(0, 7));
    }

    @Case
    void aBrowserSeesWhatAnOpenConsumerHasPrefetched() throws Exception {
        var consumer = session.createConsumer(queue);
        send(queue, "a", "b", "c");
        awaitPrefetched(consumer, 3);
        same(browse(queue, null), List.of("a", "b", "c"));
        expect(consumer, "a");
        same(browse(queue, null), List.of("b", "c"));
        expectOnly(consumer, "b", "c");
    }

    @Case(options = "jms.prefetchPolicy.queuePrefetch=2")
    void aBrowserSeesHeldAndWaitingMessagesInOrder() throws Exception {
        fill(queue, 6);
        var held = expect(session(CLIENT).createConsumer(queue), "0");
        same(browse(queue, null), List.of(numbers(0, 6)));
        held.acknowledge();
        same(browse(queue, null), List.of(numbers(1, 6)));
    }

    @Case
    void aBrowserWorksBesideAnExclusiveConsumerAndGroups() throws Exception {
        session.createConsumer(queue("q?consumer.exclusive=true"));
        send(queue, message("a", "JMSXGroupID", "g"));
        same(browse(queue, null), List.of("a"));
    }

    @Case
    void aBrowserCanStartAgain() throws Exception {
        send(queue, "a");
        var browser = session.createBrowser(queue);
        same(Collections.list((Enumeration<?>) browser.getEnumeration()).size(), 1);
        send(queue, "b");
        same(Collections.list((Enumeration<?>) browser.getEnumeration()).size(), 2);
    }

    @Case(options = "jms.prefetchPolicy.all=2")
    void aBrowserClosedEarlyChangesNothing() throws Exception {
        fill(queue, 10);
        var browser = session.createBrowser(queue);
        var first = (Message) browser.getEnumeration().nextElement();
        same(first.getJMSRedelivered(), false);
        browser.close();
        expectDelivery(1, session.createConsumer(queue), numbers(0, 10));
    }

    @Case
    void aBrowserDoesNotSeeWhatIsUncommittedOrScheduled() throws Exception {
        send(session(TRANSACTED), queue, "uncommitted");
        send(queue, message("scheduled", "AMQ_SCHEDULED_DELAY", 3_600_000L));
        same(browse(queue, null), List.of());
    }

    @Case
    void aTemporaryQueueCanBeBrowsed() throws Exception {
        var temporary = session.createTemporaryQueue();
        send(temporary, "a");
        same(browse(temporary, null), List.of("a"));
    }
}
