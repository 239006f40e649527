import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;

/** JMSRedelivered and JMSXDeliveryCount after each way of leaving, and the client's redelivery policy. */
class Redelivery extends Scenario {
    static final String TWO_RETRIES = "jms.redeliveryPolicy.maximumRedeliveries=2";

    @Case(each = {
        "queue client consumer", "queue client session", "queue client connection",
        "queue individual consumer", "queue individual session", "queue individual connection",
        "queue transacted session", "queue transacted connection",
        "durable client consumer", "durable client session", "durable client connection",
        "durable transacted session", "durable transacted connection"})
    void onlyWhatWasSeenIsRedeliveredAfterClosing(String how) throws Exception {
        var words = how.split(" ");
        var in = session(Acknowledgements.mode(words[1]));
        var consumer = subscribe(in, words[0]);
        send(source(consumer), "a", "b", "c", "d");
        awaitPrefetched(consumer, 4);
        expectDelivery(1, consumer, "a", "b");
        switch (words[2]) {
            case "consumer" -> consumer.close();
            case "session" -> in.close();
            default -> reconnect();
        }
        var successor = subscribe(session, words[0]);
        expectDelivery(2, successor, "a", "b");
        expectDelivery(1, successor, "c", "d");
        expectOnly(successor);
    }

    @Case(each = {"consumer", "session", "connection"})
    void whatWasOnlyPrefetchedIsNotRedeliveredAfterClosing(String closed) throws Exception {
        send(queue, "a", "b");
        for (int i = 0; i < 10; i++) {
            var in = session(CLIENT);
            var consumer = in.createConsumer(queue);
            awaitPrefetched(consumer, 2);
            switch (closed) {
                case "consumer" -> consumer.close();
                case "session" -> in.close();
                default -> reconnect();
            }
        }
        expectDelivery(1, session.createConsumer(queue), "a", "b");
    }

    @Case(each = {"auto", "client", "transacted"})
    void aConsumerForEachMessageSeesFirstDeliveries(String mode) throws Exception {
        fill(queue, 12);
        for (var text : numbers(0, 12)) {
            var in = session(Acknowledgements.mode(mode));
            expectDelivery(1, in.createConsumer(queue), text).acknowledge();
            if (in.getTransacted()) in.commit();
            in.close();
        }
        expectLeft(queue);
    }

    @Case(each = {"client", "transacted"})
    void theCountRisesWithEachConsumerThatSawIt(String mode) throws Exception {
        send(queue, "a");
        for (int delivery = 1; delivery <= 4; delivery++) {
            expectDelivery(delivery, session(Acknowledgements.mode(mode)).createConsumer(queue), "a");
            reconnect();
        }
    }

    @Case
    void whatWasSeenAfterAnAckIsRedelivered() throws Exception {
        send(queue, "a", "b", "c");
        var in = session(CLIENT);
        var consumer = in.createConsumer(queue);
        expect(consumer, "a").acknowledge();
        expect(consumer, "b");
        in.close();
        var successor = session.createConsumer(queue);
        expectDelivery(2, successor, "b");
        expectDelivery(1, successor, "c");
    }

    @Case(each = {"client", "transacted"})
    void allThatALostConnectionHeldIsRedelivered(String mode) throws Exception {
        send(queue, "a", "b");
        var lost = connect();
        var consumer = session(lost, Acknowledgements.mode(mode)).createConsumer(queue);
        awaitPrefetched(consumer, 2);
        expect(consumer, "a");
        cut(lost);
        expectDelivery(2, session.createConsumer(queue), "a", "b");
    }

    @Case(each = {"1", "3"})
    void whatWasRolledBackIsRedeliveredToTheNextConsumer(String rollbacks) throws Exception {
        send(queue, "a");
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        int count = Integer.parseInt(rollbacks);
        for (int delivery = 1; delivery <= count; delivery++) {
            expectDelivery(delivery, consumer, "a");
            in.rollback();
        }
        in.close();
        same(expect(session.createConsumer(queue), "a").getJMSRedelivered(), true);
    }

    @Case(options = {"", PREFETCH_ONE, NO_PREFETCH})
    void aRollbackAndACloseCountAsOneDelivery() throws Exception {
        send(queue, "a", "b");
        for (int delivery = 1; delivery <= 4; delivery++) {
            var in = session(TRANSACTED);
            expectDelivery(delivery, in.createConsumer(queue), "a", "b");
            in.rollback();
            in.close();
        }
    }

    @Case
    void aRedeliveryToOneSubscriberIsNotOneToAnother() throws Exception {
        var in = session(TRANSACTED);
        var failing = in.createConsumer(topic);
        var content = session.createConsumer(topic);
        send(topic, "a");
        expect(failing, "a");
        in.rollback();
        expectDelivery(2, failing, "a");
        expectDelivery(1, content, "a");
    }

    @Case(each = {"queue", "durable"}, options = {TWO_RETRIES, TWO_RETRIES + "&" + PREFETCH_ONE, TWO_RETRIES + "&" + NO_PREFETCH})
    void aMessageOutOfRetriesGoesToTheDeadLetterQueue(String kind) throws Exception {
        var in = session(TRANSACTED);
        var consumer = subscribe(in, kind);
        var sent = send(source(consumer), message("poison", "kept", 7));
        send(source(consumer), "good");
        for (int delivery = 1; delivery <= 3; delivery++) {
            expectDelivery(delivery, consumer, "poison");
            in.rollback();
        }
        expectDelivery(1, consumer, "good");
        in.commit();
        var dead = expect(deadLetters(sent), "poison");
        same(dead.getObjectProperty("kept"), 7);
        contains(dead.getStringProperty("dlqDeliveryFailureCause"), "RedeliveryPolicy");
        same(((org.apache.activemq.command.Message) dead).getOriginalDestination(), source(consumer));
        in.close();
        expectOnly(subscribe(session, kind));
    }

    @Case(options = "jms.redeliveryPolicy.maximumRedeliveries=0")
    void aTransactionOutOfRetriesTakesAllItsMessages() throws Exception {
        var sent = List.of(send(queue, message("a", "run", id)), send(queue, message("b", "run", id)));
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        expect(consumer, "a", "b");
        in.rollback();
        for (var message : sent) expect(deadLetters(message), text(message));
        expectOnly(consumer);
    }

    @Case(options = TWO_RETRIES)
    void aListenersExceptionIsTheDeadLettersCause() throws Exception {
        session(AUTO).createConsumer(queue).setMessageListener(message -> {
            throw new ArithmeticException("no such account");
        });
        var dead = next(deadLetters(send(queue, message("poison"))));
        contains(dead.getStringProperty("dlqDeliveryFailureCause"), "no such account");
    }

    @Case(options = TWO_RETRIES)
    void aMessageThatEndsItsConsumersIsDeadLettered() throws Exception {
        var sent = send(queue, message("poison"));
        for (int delivery = 1; delivery <= 3; delivery++) {
            expectDelivery(delivery, session(TRANSACTED).createConsumer(queue), "poison");
            reconnect();
        }
        expectOnly(session(TRANSACTED).createConsumer(queue));
        expect(deadLetters(sent), "poison");
    }

    @Case(options = "jms.redeliveryPolicy.maximumRedeliveries=0")
    void aDeadLetterCanBeSentBack() throws Exception {
        var sent = send(queue, message("a"));
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        expect(consumer, "a");
        in.rollback();
        send(queue, next(deadLetters(sent)));
        same(expect(consumer, "a").getJMSDestination(), queue);
    }

    @Case(options = "jms.redeliveryPolicy.maximumRedeliveries=-1")
    void retriesMayBeEndless() throws Exception {
        send(queue, "a");
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        for (int delivery = 1; delivery <= 30; delivery++) {
            expectDelivery(delivery, consumer, "a");
            in.rollback();
        }
        expect(consumer, "a");
        in.commit();
        in.close();
        expectLeft(queue);
    }

    @Case(options = "jms.nonBlockingRedelivery=true&jms.redeliveryPolicy.initialRedeliveryDelay=3600000")
    void othersPassAMessageThatWaitsForItsRetry() throws Exception {
        send(queue, "waits", "b", "c");
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        expect(consumer, "waits");
        in.rollback();
        expect(consumer, "b", "c");
        in.commit();
        in.close();
        expectLeft(queue, "waits");
    }

    @Case(options = "jms.nonBlockingRedelivery=true&jms.redeliveryPolicy.initialRedeliveryDelay=100")
    void aRetryOutOfOrderIsAcknowledged() throws Exception {
        send(queue, "a", "b", "c");
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        expect(consumer, "a");
        in.rollback();
        same(Set.of(text(next(consumer)), text(next(consumer)), text(next(consumer))), Set.of("a", "b", "c"));
        in.commit();
        in.close();
        expectLeft(queue);
    }
}
