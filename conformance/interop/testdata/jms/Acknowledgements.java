import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import javax.jms.IllegalStateException;

/** What each acknowledgement mode takes from the broker, and recover. */
class Acknowledgements extends Scenario {
    static int mode(String name) {
        return Map.of("auto", AUTO, "client", CLIENT, "dups-ok", DUPS_OK, "transacted", TRANSACTED, "individual", INDIVIDUAL).get(name);
    }

    @Case(each = {"auto", "dups-ok"}, options = {"", "jms.prefetchPolicy.all=10", "jms.optimizeAcknowledge=true&jms.prefetchPolicy.all=10"})
    void whatWasReceivedIsGone(String mode) throws Exception {
        fill(queue, 40);
        var in = session(mode(mode));
        expect(in.createConsumer(queue), numbers(0, 33));
        in.close();
        expectLeft(queue, numbers(33, 40));
    }

    @Case(each = {"auto", "dups-ok"}, options = {"jms.prefetchPolicy.all=10", "jms.optimizeAcknowledge=true&jms.prefetchPolicy.all=10"})
    void aDurableSubscriberAcknowledgesInBatches(String mode) throws Exception {
        var in = session(mode(mode));
        var consumer = subscribe(in, "durable");
        fill(topic, 40);
        expect(consumer, numbers(0, 40));
        in.close();
        expectOnly(subscribe(session, "durable"));
    }

    @Case(each = {"auto", "dups-ok"}, options = {"jms.prefetchPolicy.all=10", "jms.optimizeAcknowledge=true&jms.prefetchPolicy.all=10"})
    void aListenerGetsAllInOrder(String mode) throws Exception {
        var inbox = listen(session(mode(mode)).createConsumer(topic));
        fill(topic, 200);
        for (var text : numbers(0, 200)) same(text(take(inbox)), text);
    }

    @Case(each = {"queue", "durable"})
    void aClientAckCoversAllThatWasReceived(String kind) throws Exception {
        var in = session(CLIENT);
        var consumer = subscribe(in, kind);
        send(source(consumer), "a", "b", "c", "d");
        var first = expect(consumer, "a");
        expect(consumer, "b");
        first.acknowledge();
        first.acknowledge();
        expect(consumer, "c");
        in.close();
        expectOnly(subscribe(session, kind), "c", "d");
    }

    @Case
    void aClientAckCoversItsSessionAndNoOther() throws Exception {
        send(queue, "a");
        send(other, "b");
        send(queue("third"), "c");
        Session in = session(CLIENT), apart = session(CLIENT);
        expect(in.createConsumer(queue), "a");
        expect(apart.createConsumer(queue("third")), "c");
        expect(in.createConsumer(other), "b").acknowledge();
        reconnect();
        expectLeft(queue);
        expectLeft(other);
        expectLeft(queue("third"), "c");
    }

    @Case(each = {"queue", "durable"}, options = {"", "jms.prefetchPolicy.all=2"})
    void anIndividualAckCoversOneMessage(String kind) throws Exception {
        var in = session(INDIVIDUAL);
        var consumer = subscribe(in, kind);
        send(source(consumer), "a", "b", "c", "d", "e");
        var b = expect(consumer, "a", "b");
        expect(consumer, "c", "d").acknowledge();
        b.acknowledge();
        in.close();
        expectOnly(subscribe(session, kind), "a", "c", "e");
    }

    @Case(each = {"queue", "topic", "durable", "temporary queue"}, options = {"", PREFETCH_ONE})
    void recoverStartsAgainAfterTheLastAck(String kind) throws Exception {
        var in = session(CLIENT);
        var consumer = subscribe(in, kind);
        send(source(consumer), "a", "b", "c", "d");
        expect(consumer, "a").acknowledge();
        for (int delivery = 1; delivery <= 3; delivery++) {
            expectDelivery(delivery, consumer, "b", "c");
            in.recover();
        }
        expect(consumer, "b", "c");
        expectDelivery(1, consumer, "d").acknowledge();
        in.recover();
        expectOnly(consumer);
    }

    @Case
    void recoverSkipsWhatWasAcknowledgedIndividually() throws Exception {
        send(queue, "a", "b", "c");
        var in = session(INDIVIDUAL);
        var consumer = in.createConsumer(queue);
        expect(consumer, "a", "b").acknowledge();
        expect(consumer, "c");
        in.recover();
        expectDelivery(2, consumer, "a", "c").acknowledge();
        in.close();
        expectLeft(queue, "a");
    }

    @Case(each = {"throws", "recovers"})
    void aListenerGetsItsMessageAgainIfIt(String how) throws Exception {
        var seen = new LinkedBlockingQueue<String>();
        var in = session(AUTO);
        in.createConsumer(queue).setMessageListener(message -> {
            try {
                seen.add(text(message) + message.getIntProperty("JMSXDeliveryCount"));
                if (!text(message).equals("a") || message.getJMSRedelivered()) return;
                if (how.equals("throws")) throw new ArithmeticException("not now");
                in.recover();
            } catch (JMSException failure) {
                seen.add(failure.toString());
            }
        });
        send(queue, "a");
        same(List.of(take(seen), take(seen)), List.of("a1", "a2"));
        send(queue, "b");
        same(take(seen), "b1");
    }

    @Case
    void aListenerMayCloseItsConsumer() throws Exception {
        send(queue, "a", "b", "c");
        var closed = new LinkedBlockingQueue<Object>();
        var consumer = session(CLIENT).createConsumer(queue);
        consumer.setMessageListener(message -> {
            try {
                message.acknowledge();
                consumer.close();
                closed.add(text(message));
            } catch (JMSException failure) {
                closed.add(failure);
            }
        });
        same(take(closed), "a");
        expectLeft(queue, "b", "c");
    }

    @Case
    void eachModeRefusesTheOthersCalls() throws Exception {
        fails(IllegalStateException.class, session::commit);
        fails(IllegalStateException.class, session::rollback);
        fails(IllegalStateException.class, session(TRANSACTED)::recover);
    }
}
