import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;
import org.apache.activemq.*;

/** Producers: asynchronous sends, callbacks and windows. */
class Sending extends Scenario {
    @Case(options = {"jms.useAsyncSend=true", "jms.useAsyncSend=true&jms.producerWindowSize=2048", "jms.alwaysSyncSend=true", "jms.sendTimeout=600000"},
            each = {"queue", "topic"})
    void sendsArriveInOrder(String kind) throws Exception {
        var consumer = subscribe(session, kind);
        send(source(consumer), numbers(0, 60));
        expectOnly(consumer, numbers(0, 60));
    }

    @Case(options = "jms.useAsyncSend=true")
    void closingWaitsForAsynchronousSends() throws Exception {
        send(queue, numbers(0, 200));
        reconnect();
        expectLeft(queue, numbers(0, 200));
    }

    @Case(options = "jms.producerWindowSize=2048", each = {"no subscriber", "transient", "large", "transacted", "list"})
    void aWindowReopensFor(String what) throws Exception {
        var in = session(what.equals("transacted") ? TRANSACTED : AUTO);
        var producer = in.createProducer(what.equals("no subscriber") ? topic : what.equals("list") ? queue("q," + name + ".other") : queue);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        var text = "é".repeat(what.equals("large") ? 10_000 : 10);
        for (int i = 0; i < 100; i++) producer.send(message(text, "n", i));
        if (in.getTransacted()) in.commit();
        if (!what.equals("no subscriber")) expectLeft(queue, Collections.nCopies(100, text).toArray(String[]::new));
    }

    @Case
    void eachCallbackIsCalledInOrder() throws Exception {
        var outcomes = new LinkedBlockingQueue<Object>();
        var producer = (ActiveMQMessageProducer) session.createProducer(queue);
        for (var text : numbers(0, 100)) producer.send(message(text), reporting(text, outcomes));
        for (var text : numbers(0, 100)) same(take(outcomes), text);
        expectLeft(queue, numbers(0, 100));
    }

    static AsyncCallback reporting(String success, BlockingQueue<Object> outcomes) {
        return new AsyncCallback() {
            @Override
            public void onSuccess() {
                outcomes.add(success);
            }

            @Override
            public void onException(JMSException failure) {
                outcomes.add(failure);
            }
        };
    }

    @Case
    void oneMessageSentTwiceIsTwoMessages() throws Exception {
        var reused = message("a");
        send(queue, reused);
        send(other, reused);
        send(queue, reused);
        expectLeft(queue, "a", "a");
        expectLeft(other, "a");
    }

    @Case
    void producersKeepTheirOwnOrder() throws Exception {
        var senders = new ArrayList<Future<?>>();
        for (var who : List.of("a", "b", "c")) {
            var in = session(connect(), AUTO);
            senders.add(inBackground(() -> {
                for (var text : numbers(0, 20)) send(in, queue, who + text);
            }));
        }
        var consumer = session.createConsumer(queue);
        var counts = new HashMap<String, Integer>();
        for (int i = 0; i < 60; i++) {
            var text = text(next(consumer));
            same(text.substring(1), "" + (counts.merge(text.substring(0, 1), 1, Integer::sum) - 1));
        }
        for (var sender : senders) sender.get();
    }

    @Case
    void aSendNeedsOneDestination() throws Exception {
        fails(UnsupportedOperationException.class, () -> session.createProducer(null).send(message("a")));
        fails(UnsupportedOperationException.class, () -> session.createProducer(queue).send(other, message("a")));
        fails(InvalidDestinationException.class, () -> session.createConsumer(null));
    }
}
