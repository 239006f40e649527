import java.util.*;
import javax.jms.*;

/** Repeating schedules. */
class Schedules extends Scenario {
    Message repeating(String text, long period, int repeat) throws JMSException {
        return message(text, "AMQ_SCHEDULED_PERIOD", period, "AMQ_SCHEDULED_REPEAT", repeat);
    }

    @Case(each = {"queue", "topic", "durable"})
    void eachFiringIsANewMessage(String kind) throws Exception {
        var consumer = subscribe(session, kind);
        var ids = new HashSet<>(Set.of(send(source(consumer), repeating("a", 100, 2)).getJMSMessageID()));
        var jobs = new HashSet<String>();
        for (int i = 0; i < 3; i++) {
            var firing = expect(consumer, "a");
            check(ids.add(firing.getJMSMessageID()), "its id is new");
            same(firing.getObjectProperty("AMQ_SCHEDULED_REPEAT"), null);
            jobs.add(Objects.requireNonNull(firing.getStringProperty("scheduledJobId")));
        }
        same(jobs.size(), 1);
        expectOnly(consumer);
    }

    @Case
    void aFailoverClientTakesNoFiringForADuplicate() throws Exception {
        var connection = open(new org.apache.activemq.ActiveMQConnectionFactory("guest", "guest", "failover:(" + System.getenv("OPENWIRE_URL") + ")"));
        connection.start();
        send(queue, repeating("a", 0, 2));
        expect(session(connection, AUTO).createConsumer(queue), "a", "a", "a");
    }

    @Case
    void aTimeToLiveRunsFromEachFiring() throws Exception {
        var consumer = session.createConsumer(queue);
        var sent = send(queue, repeating("a", 200, 1), DeliveryMode.PERSISTENT, 4, 60_000);
        expect(consumer, "a");
        var second = expect(consumer, "a");
        check(second.getJMSExpiration() >= sent.getJMSExpiration() + 300, "it lasts longer");
        check(second.getJMSTimestamp() >= sent.getJMSTimestamp() + 300, "it is newer");
    }
}
