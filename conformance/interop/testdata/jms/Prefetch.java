import java.util.*;
import javax.jms.*;

/** Prefetch windows, and pulling at prefetch 0. */
class Prefetch extends Scenario {
    @Case(each = {"1", "3"})
    void aConsumerHoldsNoMoreThanItsPrefetch(String size) throws Exception {
        int held = Integer.parseInt(size);
        fill(queue, 6);
        var slow = session.createConsumer(queue("q?consumer.prefetchSize=" + size));
        awaitPrefetched(slow, held);
        expectLeft(queue, numbers(held, 6));
        expect(slow, numbers(0, held));
    }

    @Case(each = {"auto", "client", "dups-ok", "transacted", "individual"}, options = {PREFETCH_ONE, "jms.prefetchPolicy.all=7", NO_PREFETCH})
    void aConsumerReadsPastItsPrefetchWithoutAcknowledging(String mode) throws Exception {
        fill(queue, 40);
        expectOnly(session(Acknowledgements.mode(mode)).createConsumer(queue), numbers(0, 40));
    }

    @Case(each = {"topic", "durable"}, options = {PREFETCH_ONE, "jms.prefetchPolicy.all=7"})
    void aSubscriberReadsPastItsPrefetchInOneTransaction(String kind) throws Exception {
        var in = session(TRANSACTED);
        var consumer = subscribe(in, kind);
        fill(topic, 40);
        expect(consumer, numbers(0, 40));
        in.commit();
        expectOnly(consumer);
    }

    @Case(each = {"client", "transacted"}, options = "jms.prefetchPolicy.all=4")
    void aWidenedWindowNarrowsAgain(String mode) throws Exception {
        fill(queue, 20);
        var in = session(Acknowledgements.mode(mode));
        var consumer = in.createConsumer(queue);
        expect(consumer, numbers(0, 20)).acknowledge();
        if (in.getTransacted()) in.commit();
        send(queue, numbers(20, 40));
        awaitPrefetched(consumer, 4);
        expectLeft(queue, numbers(24, 40));
    }

    @Case(options = NO_PREFETCH, each = {"queue", "topic", "durable", "temporary queue"})
    void eachKindOfReceivePulls(String kind) throws Exception {
        var consumer = subscribe(session, kind);
        same(consumer.receiveNoWait(), null);
        same(consumer.receive(1), null);
        send(source(consumer), "a", "b", "c");
        same(text(consumer.receive()), "a");
        same(text(consumer.receive(PATIENCE)), "b");
        same(text(consumer.receiveNoWait()), "c");
        same(consumer.receiveNoWait(), null);
    }

    @Case(options = NO_PREFETCH, each = {"auto", "client", "transacted"})
    void aPullTakesOneMessage(String mode) throws Exception {
        send(queue, "a", "b", "c", "d");
        var first = session(Acknowledgements.mode(mode)).createConsumer(queue);
        var second = session(Acknowledgements.mode(mode)).createConsumer(queue);
        expect(first, "a");
        expect(second, "b");
        expect(first, "c");
        expectLeft(queue, "d");
    }

    @Case(options = NO_PREFETCH)
    void aPullThatDoesNotWaitFindsAMatchInTheBacklog() throws Exception {
        fill(queue, 100);
        send(queue, message("wanted", "wanted", true));
        var consumer = session.createConsumer(queue, "wanted");
        same(text(consumer.receiveNoWait()), "wanted");
        same(consumer.receiveNoWait(), null);
    }

    @Case(options = NO_PREFETCH)
    void aWaitingPullGetsALaterMessage() throws Exception {
        var consumer = session(AUTO).createConsumer(queue);
        send(queue, message("a", "AMQ_SCHEDULED_DELAY", 200L));
        same(text(consumer.receive()), "a");
    }

    @Case(options = NO_PREFETCH)
    void pullsGoOnAfterARollback() throws Exception {
        send(queue, "a", "b", "c");
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        expect(consumer, "a");
        in.rollback();
        expect(consumer, "a", "b");
        in.commit();
        expectLeft(queue, "c");
    }

    @Case(options = NO_PREFETCH)
    void aListenerNeedsAPrefetch() throws Exception {
        fails(JMSException.class, () -> listen(session.createConsumer(queue)));
    }
}
