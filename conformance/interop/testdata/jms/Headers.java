import java.util.*;
import javax.jms.*;
import org.apache.activemq.command.ActiveMQMessage;

/** Header fields and properties. */
class Headers extends Scenario {
    @Case(each = {"queue", "topic", "durable", "temporary queue", "temporary topic"})
    void everyFieldArrivesAsSent(String kind) throws Exception {
        var consumer = subscribe(session, kind);
        for (int mode : new int[] {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT}) {
            var sent = message("a");
            sent.setJMSCorrelationID("é correlation");
            sent.setJMSType("type");
            sent.setJMSReplyTo(source(consumer));
            send(source(consumer), sent, mode, 7, 3_600_000);
            var got = expectDelivery(1, consumer, "a");
            check(got.getJMSMessageID().startsWith("ID:"), "the id starts with ID:");
            same(fields(got), fields(sent));
        }
    }

    static List<Object> fields(Message m) throws JMSException {
        return Arrays.asList(m.getJMSMessageID(), m.getJMSTimestamp(), m.getJMSDestination(), m.getJMSDeliveryMode(),
                m.getJMSPriority(), m.getJMSExpiration(), m.getJMSCorrelationID(), m.getJMSType(), m.getJMSReplyTo());
    }

    @Case
    void unsetFieldsHaveTheirDefaults() throws Exception {
        var got = throughQueue(message("a"));
        same(fields(got).subList(2, 9), Arrays.asList(queue, DeliveryMode.PERSISTENT, 4, 0L, null, null, null));
        same(Collections.list((Enumeration<?>) got.getPropertyNames()), List.of());
        same(got.getStringProperty("JMSXGroupID"), null);
    }

    @Case
    void everyPriorityIsKept() throws Exception {
        var consumer = session.createConsumer(queue);
        for (int priority = 0; priority <= 9; priority++) {
            send(queue, message("a"), DeliveryMode.NON_PERSISTENT, priority, 0);
            same(next(consumer).getJMSPriority(), priority);
        }
    }

    @Case
    void aProducerMayLeaveOutTheTimestamp() throws Exception {
        var producer = session.createProducer(queue);
        producer.setDisableMessageTimestamp(true);
        producer.setDisableMessageID(true);
        producer.send(message("a"));
        same(next(session.createConsumer(queue)).getJMSTimestamp(), 0L);
    }

    @Case
    void aLifetimeMayBeVeryLong() throws Exception {
        var sent = send(queue, message("a"), DeliveryMode.PERSISTENT, 4, Long.MAX_VALUE / 2);
        same(next(session.createConsumer(queue)).getJMSExpiration(), sent.getJMSExpiration());
    }

    @Case
    void longAndEmptyFieldsAreKept() throws Exception {
        for (var value : List.of("", "x".repeat(5000))) {
            var sent = message("a");
            sent.setJMSCorrelationID(value);
            sent.setJMSType(value);
            var got = throughQueue(sent);
            same(fields(got), fields(sent));
        }
    }

    @Case
    void propertiesKeepTheirTypes() throws Exception {
        var values = Arrays.asList(true, Byte.MIN_VALUE, Short.MAX_VALUE, Integer.MIN_VALUE, Long.MAX_VALUE,
                Float.MAX_VALUE, Double.MIN_VALUE, Double.NaN, "7", "", Bodies.ACCENTED_TEXT, "long ".repeat(20_000),
                null, 'c', Map.of("list", List.of(1, "two")));
        var sent = message("a");
        for (int i = 0; i < values.size(); i++) sent.setObjectProperty("p" + i, values.get(i));
        var got = throughQueue(sent);
        for (int i = 0; i < values.size(); i++) same(got.getObjectProperty("p" + i), values.get(i));
        same(Collections.list((Enumeration<?>) got.getPropertyNames()).size(), values.size());
        fails(MessageNotWriteableException.class, () -> got.setIntProperty("n", 1));
    }

    @Case
    void aPropertyMayHaveTheNameOfAnotherProtocolsHeader() throws Exception {
        var names = List.of("priority", "destination", "persistent", "expires", "type", "timestamp", "message-id",
                "content-length", "reply-to", "receipt", "CC", "BCC", "a.b c", "é", "n".repeat(255));
        var sent = message("a");
        for (var name : names) sent.setStringProperty(name, "mine");
        var got = throughQueue(sent);
        for (var name : names) same(got.getObjectProperty(name), "mine");
        same(fields(got), fields(sent));
    }

    @Case
    void groupFieldsAreKept() throws Exception {
        var got = throughQueue(message("a", "JMSXGroupID", "g", "JMSXGroupSeq", 3));
        same(got.getStringProperty("JMSXGroupID") + got.getIntProperty("JMSXGroupSeq"), "g3");
    }

    @Case
    void theBrokerStampsArrivalAndDeparture() throws Exception {
        long before = System.currentTimeMillis();
        var got = (ActiveMQMessage) throughQueue(message("a"));
        check(before <= got.getBrokerInTime() && got.getBrokerInTime() <= got.getBrokerOutTime()
                && got.getBrokerOutTime() <= System.currentTimeMillis(), "in " + got.getBrokerInTime() + ", then out " + got.getBrokerOutTime());
    }

    @Case(each = {"with space", "slash/and:colon", "é€", "UPPER.lower", "hash#tag", "percent%2F", "a..b", "$dollar"})
    void aDestinationMayBeCalled(String suffix) throws Exception {
        for (var to : List.of(queue(suffix), topic(suffix))) {
            var consumer = session.createConsumer(to);
            var sent = message("a");
            sent.setJMSReplyTo(to);
            send(to, sent);
            var got = next(consumer);
            same(fields(got), fields(sent));
        }
    }

    @Case
    void aQueueAndATopicMayShareAName() throws Exception {
        var subscriber = session.createConsumer(topic("same"));
        send(queue("same"), "for the queue");
        send(topic("same"), "for the topic");
        expectOnly(subscriber, "for the topic");
        expectLeft(queue("same"), "for the queue");
    }
}
