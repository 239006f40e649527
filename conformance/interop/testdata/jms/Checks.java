import java.util.*;
import java.util.concurrent.*;
import java.util.stream.IntStream;
import javax.jms.*;

/** Assertions, and waits that end in one. */
class Checks {
    /** Milliseconds after which something that should happen is taken never to. */
    static final long PATIENCE = Long.getLong("patience", 60_000);

    interface Action {
        void run() throws Exception;
    }

    static void check(boolean holds, String claim) {
        if (!holds) throw new AssertionError("not true: " + claim);
    }

    static void same(Object got, Object want) {
        if (!Objects.deepEquals(got, want)) throw new AssertionError("got " + show(got) + ", want " + show(want));
    }

    static void contains(String text, String part) {
        check(text != null && text.contains(part), text + " contains " + part);
    }

    private static String show(Object value) {
        if (value == null) return "null";
        var text = value instanceof byte[] bytes ? Arrays.toString(bytes) : value.toString();
        return text.substring(0, Math.min(text.length(), 300)) + " (" + value.getClass().getSimpleName() + ")";
    }

    /** The action must throw exactly that class. */
    static <T extends Exception> T fails(Class<T> want, Action action) {
        try {
            action.run();
        } catch (Exception got) {
            if (got.getClass() == want) return want.cast(got);
            throw new AssertionError("want " + want.getName(), got);
        }
        throw new AssertionError("no exception, want " + want.getName());
    }

    /** For a failure whose class JMS leaves open. Returns its text. */
    static String refuses(Action action) throws Exception {
        try {
            action.run();
        } catch (JMSException refusal) {
            return refusal.getMessage();
        }
        throw new AssertionError("it was not refused");
    }

    /** For a state that no event announces. */
    static void eventually(Action assertion) throws Exception {
        for (long end = System.currentTimeMillis() + PATIENCE; ; Thread.sleep(10)) {
            try {
                assertion.run();
                return;
            } catch (AssertionError | JMSException notYet) {
                if (System.currentTimeMillis() > end) throw notYet;
            }
        }
    }

    static <T> T take(BlockingQueue<T> events) throws InterruptedException {
        var event = events.poll(PATIENCE, TimeUnit.MILLISECONDS);
        check(event != null, "something arrives");
        return event;
    }

    static Future<?> inBackground(Action action) {
        var task = new FutureTask<>(() -> {
            action.run();
            return null;
        });
        new Thread(task).start();
        return task;
    }

    /** The numbers from first up to but without end, as texts. */
    static String[] numbers(int first, int end) {
        return IntStream.range(first, end).mapToObj(String::valueOf).toArray(String[]::new);
    }

    static String text(Message message) throws JMSException {
        return ((TextMessage) message).getText();
    }

    static byte[] bytes(Message message) throws JMSException {
        var body = new byte[(int) ((BytesMessage) message).getBodyLength()];
        ((BytesMessage) message).readBytes(body);
        return body;
    }

    static Message next(MessageConsumer consumer) throws JMSException {
        var message = consumer.receive(PATIENCE);
        check(message != null, "a message arrives");
        return message;
    }

    /** Receives these texts in order, and returns the last message. */
    static Message expect(MessageConsumer consumer, String... texts) throws JMSException {
        Message message = null;
        for (var text : texts) same(text(message = next(consumer)), text);
        return message;
    }

    /** Receives these texts in order, each with that JMSXDeliveryCount and the flag that goes with it. */
    static Message expectDelivery(int count, MessageConsumer consumer, String... texts) throws JMSException {
        Message message = null;
        for (var text : texts) {
            message = expect(consumer, text);
            same(text + " delivery " + message.getIntProperty("JMSXDeliveryCount"), text + " delivery " + count);
            same(message.getJMSRedelivered(), count > 1);
        }
        return message;
    }
}
