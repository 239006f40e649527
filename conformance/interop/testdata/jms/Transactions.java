import java.util.*;
import javax.jms.*;

/** Transacted sessions. */
class Transactions extends Scenario {
    static final String INDIVIDUAL_ACKS = "jms.transactedIndividualAck=true";

    @Case(each = {"queue", "topic", "durable", "temporary queue"}, options = {"", "jms.alwaysSyncSend=true"})
    void onlyCommittedSendsArrive(String kind) throws Exception {
        var consumer = subscribe(session, kind);
        var in = session(TRANSACTED);
        send(in, source(consumer), "a", "b");
        expectOnly(consumer);
        in.commit();
        send(in, source(consumer), "dropped");
        in.rollback();
        send(in, source(consumer), "c");
        in.commit();
        expectOnly(consumer, "a", "b", "c");
    }

    @Case(each = {"queue", "topic", "durable"}, options = {"", PREFETCH_ONE, INDIVIDUAL_ACKS, "jms.sendAcksAsync=false"})
    void aRollbackRedeliversInOrder(String kind) throws Exception {
        var in = session(TRANSACTED);
        var consumer = subscribe(in, kind);
        send(source(consumer), "a", "b", "c", "d");
        expect(consumer, "a");
        in.commit();
        expectDelivery(1, consumer, "b", "c");
        in.rollback();
        expectDelivery(2, consumer, "b", "c");
        expectDelivery(1, consumer, "d");
        in.commit();
        in.close();
        expectOnly(subscribe(session, kind));
    }

    @Case(options = {"", INDIVIDUAL_ACKS})
    void aCommitAfterARollbackTakesOnlyWhatWasReceivedAgain() throws Exception {
        send(queue, "a", "b", "c");
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        expect(consumer, "a", "b", "c");
        in.rollback();
        expect(consumer, "a");
        in.commit();
        in.close();
        expectLeft(queue, "b", "c");
    }

    @Case(each = {"commit", "rollback", "session", "connection", "cut"})
    void receivesAndSendsEndTogether(String how) throws Exception {
        send(queue, "input");
        var subscriber = session.createConsumer(topic);
        var own = connect();
        var in = session(own, TRANSACTED);
        expect(in.createConsumer(queue), "input");
        send(in, other, "output");
        send(in, topic, "event");
        switch (how) {
            case "commit" -> in.commit();
            case "rollback" -> in.rollback();
            case "session" -> in.close();
            case "cut" -> cut(own);
            default -> { }
        }
        if (!how.equals("cut")) own.close();
        if (how.equals("commit")) {
            expectLeft(queue);
            expectLeft(other, "output");
            expectOnly(subscriber, "event");
        } else {
            expectLeft(queue, "input");
            expectLeft(other);
            expectOnly(subscriber);
        }
    }

    @Case(each = {"queue commit", "queue rollback", "durable commit", "durable rollback"})
    void aTransactionOutlivesItsConsumer(String how) throws Exception {
        var kind = how.split(" ")[0];
        var in = session(TRANSACTED);
        var consumer = subscribe(in, kind);
        send(source(consumer), "a", "b");
        expect(consumer, "a");
        consumer.close();
        if (how.endsWith("commit")) in.commit();
        else in.rollback();
        var successor = subscribe(session, kind);
        if (how.endsWith("rollback")) expectDelivery(2, successor, "a");
        expectOnly(successor, "b");
    }

    @Case
    void aTransactionWithNoWorkEnds() throws Exception {
        var in = session(TRANSACTED);
        in.commit();
        in.rollback();
        same(in.createConsumer(queue).receiveNoWait(), null);
        in.commit();
    }

    @Case
    void sessionsOfOneConnectionEndApart() throws Exception {
        Session first = session(TRANSACTED), second = session(TRANSACTED), third = session(TRANSACTED);
        send(first, queue, "first");
        send(second, queue, "second");
        send(third, queue, "third");
        third.commit();
        second.rollback();
        first.commit();
        same(Set.copyOf(browse(queue, null)), Set.of("first", "third"));
    }

    @Case
    void aTransactionCoversSeveralConsumers() throws Exception {
        send(queue, "a");
        send(other, "b");
        var in = session(TRANSACTED);
        MessageConsumer first = in.createConsumer(queue), second = in.createConsumer(other);
        for (int delivery = 1; delivery <= 2; delivery++) {
            expectDelivery(delivery, first, "a");
            expectDelivery(delivery, second, "b");
            if (delivery == 1) in.rollback();
        }
        in.commit();
        in.close();
        expectLeft(queue);
        expectLeft(other);
    }

    @Case
    void aLargeTransactionRollsBackAndCommits() throws Exception {
        fill(queue, 1500);
        var in = session(TRANSACTED);
        var consumer = in.createConsumer(queue);
        expect(consumer, numbers(0, 1500));
        in.rollback();
        expect(consumer, numbers(0, 1500));
        in.commit();
        in.close();
        expectLeft(queue);
    }

    @Case
    void transientSendsFollowTheirTransaction() throws Exception {
        var in = session(TRANSACTED);
        var producer = in.createProducer(queue);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        producer.send(message("dropped"));
        in.rollback();
        producer.send(message("kept"));
        in.commit();
        expectLeft(queue, "kept");
    }

    @Case
    void aCommitSucceedsAfterASubscriberHasLeft() throws Exception {
        var leaving = session.createConsumer(topic);
        var in = session(TRANSACTED);
        send(in, topic, "a");
        send(in, queue, "b");
        leaving.close();
        in.commit();
        expectLeft(queue, "b");
    }
}
