import java.util.concurrent.*;
import javax.jms.*;
import org.apache.activemq.transport.RequestTimedOutIOException;

/** Cairn while it is low on disk space. */
class DiskAlarm extends Branches {
    void raiseAlarm() throws JMSException {
        Broker.killAndRestart(true);
        reconnect();
    }

    @Case
    void aSendWaitsWhileItsConnectionGoesOnConsuming() throws Exception {
        send(queue, "a", "b");
        raiseAlarm();
        var sender = connect("jms.sendTimeout=500&" + PREFETCH_ONE);
        var timeout = fails(JMSException.class, () -> session(sender, AUTO).createProducer(queue).send(message("held")));
        same(timeout.getCause().getClass(), RequestTimedOutIOException.class);
        expect(session(sender, AUTO).createConsumer(queue), "a", "b");
        cut(sender);
    }

    @Case
    void aWindowStopsAnAsynchronousProducer() throws Exception {
        send(queue, "a");
        raiseAlarm();
        var sender = connect("jms.useAsyncSend=true&jms.producerWindowSize=8192");
        var producer = session(sender, AUTO).createProducer(queue);
        var sending = inBackground(() -> {
            for (int i = 0; i < 100; i++) producer.send(message("x".repeat(1000)));
        });
        fails(TimeoutException.class, () -> sending.get(1, TimeUnit.SECONDS));
        cut(sender);
    }

    @Case
    void aTransactionThatOnlyReceivesCommits() throws Exception {
        send(queue, "a", "b");
        raiseAlarm();
        var in = session(TRANSACTED);
        expect(in.createConsumer(queue), "a");
        in.commit();
        in.close();
        same(browse(queue, null), java.util.List.of("b"));
    }

    @Case
    void aPreparedBranchCommits() throws Exception {
        preparedTransfer();
        raiseAlarm();
        party().resource().commit(xid, false);
        expect(session.createConsumer(other), "output");
    }
}
