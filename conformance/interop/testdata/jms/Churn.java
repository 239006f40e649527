import java.util.*;
import java.util.concurrent.*;
import javax.jms.*;

/** Consumers that come, go and roll back while messages flow. Each message must be taken exactly once. */
class Churn extends Scenario {
    static final int MESSAGES = 200, WORKERS = 3;

    final Set<String> taken = ConcurrentHashMap.newKeySet();

    @Case(each = {"auto", "client", "dups-ok", "individual", "transacted"}, options = {"jms.prefetchPolicy.all=10", NO_PREFETCH})
    void everyMessageIsTakenOnce(String mode) throws Exception {
        var workers = new ArrayList<Future<?>>();
        for (int seed = 0; seed < WORKERS; seed++) {
            var own = connect("jms.redeliveryPolicy.maximumRedeliveries=-1");
            var random = new Random(seed);
            workers.add(inBackground(() -> {
                for (long end = System.currentTimeMillis() + PATIENCE; taken.size() < MESSAGES; ) {
                    check(System.currentTimeMillis() < end, "all arrive");
                    work(session(own, Acknowledgements.mode(mode)), random);
                }
                own.close();
            }));
        }
        for (var text : numbers(0, MESSAGES)) send(queue, message(text), DeliveryMode.NON_PERSISTENT, 4, 0);
        for (var worker : workers) worker.get();
        expectLeft(queue);
    }

    void work(Session in, Random random) throws JMSException {
        int mode = in.getAcknowledgeMode();
        var consumer = in.createConsumer(queue);
        for (int batches = random.nextInt(4); batches > 0; batches--) {
            var batch = new ArrayList<Message>();
            for (int n = random.nextInt(8); n > 0; n--) {
                var message = consumer.receive(1 + random.nextInt(5));
                if (message != null) batch.add(message);
            }
            if (mode != AUTO && mode != DUPS_OK && random.nextInt(3) == 0) {
                if (random.nextBoolean()) break;
                if (mode == TRANSACTED) in.rollback();
                else in.recover();
                continue;
            }
            if (mode == TRANSACTED) in.commit();
            for (var message : batch) {
                message.acknowledge();
                check(taken.add(text(message)), text(message) + " comes once");
            }
        }
        in.close();
    }
}
