import java.util.concurrent.atomic.AtomicLong;
import javax.jms.*;
import org.apache.activemq.command.ActiveMQQueue;

/**
 * Numbered persistent messages from one producer to one consumer. The same send puts each in the queue NAME.copies,
 * which nobody reads meanwhile: the client hides a second copy from its own consumers.
 */
final class Flow {
    static final String END = "end";
    private static final int MOST_AHEAD = 300;

    final String name;
    final Destination source;
    final Destination withCopy;
    private final AtomicLong numbers = new AtomicLong();
    private long highestSeen;
    private boolean stopped;

    Flow(String name, Destination source) {
        this.name = name;
        this.source = source;
        this.withCopy = new ActiveMQQueue("queue://" + name + ".copies," + source);
    }

    Flow(String name) {
        this(name, new ActiveMQQueue(name));
    }

    /** Gives a number that has not been sent before. */
    String next() {
        return Long.toString(numbers.incrementAndGet());
    }

    /** Waits until the consumer is near enough, and says whether to send more. */
    synchronized boolean wantsMore() throws InterruptedException {
        while (!stopped && numbers.get() - highestSeen > MOST_AHEAD) {
            wait();
        }
        return !stopped;
    }

    synchronized void stop() {
        stopped = true;
        notifyAll();
    }

    /** Gives a received message's text, and lets the producer go on. */
    synchronized String read(Message message) throws JMSException {
        String text = ((TextMessage) message).getText();
        if (!text.equals(END)) {
            highestSeen = Math.max(highestSeen, Long.parseLong(text));
            notifyAll();
        }
        return text;
    }

    void report(String event, String numbers) {
        System.out.println(event + " " + name + " " + numbers);
    }
}
