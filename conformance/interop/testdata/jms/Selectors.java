import java.util.*;
import javax.jms.*;

/** The selector language, and what a selector does to a queue. */
class Selectors extends Scenario {
    static final List<String> MATCHING = List.of(
            "", "TRUE", "yes", "(((yes)))", "NOT NOT yes", "yes = TRUE", "NOT no", "no = false", "yes <> no", "yes OR absent = 1", "no OR yes AND yes",
            "i = 7", "i <> 8", "i > 6 AND i < 8", "i >= 7 and i <= 7", "i = 7.0", "i = 7L", "i = 0x7", "i = 07", "i = 7E0", "i = 7.",
            "b = 1", "s = 300", "l = 5000000000", "f = 1.5", "d = -2.25", "d < -.5", "b < s", "f < i", "l > d",
            "i + 1 = 8", "i - 10 = -3", "-i = -7", "+i = 7", "2 + i * 2 = 16", "(2 + i) * 2 = 18", "s / 3 = 100", "f * 2 = 3", "i % 4 = 3",
            "i BETWEEN 7 AND 9", "i NOT BETWEEN 8 AND 9", "f BETWEEN 1 AND i", "i between 1 + 1 and 2 * 4",
            "word = 'pear'", "word <> 'Pear'", "quote = 'it''s'", "empty = ''", "accent = 'é€'", "digits = '7'",
            "word IN ('fig', 'pear')", "word NOT IN ('fig')", "word LIKE 'p%'", "word LIKE '_ea_'", "word LIKE '%'", "word NOT LIKE 'p_'",
            "empty LIKE '%'", "accent LIKE '__'", "marks LIKE '!_a!%%' ESCAPE '!'", "marks LIKE '\\_%' ESCAPE '\\'", "marks LIKE '%.*'",
            "absent IS NULL", "nothing IS NULL", "word IS NOT NULL", "WORD IS NULL", "$a_1 = 1", "i\t=\n7",
            "JMSType = 'car'", "JMSCorrelationID = 'order'", "JMSPriority = 6", "JMSPriority > 4", "JMSDeliveryMode = 'PERSISTENT'",
            "JMSMessageID LIKE 'ID:%'", "JMSTimestamp > 1000000000000", "JMSExpiration = 0", "JMSXGroupID = 'g'", "JMSXGroupSeq = 2",
            "JMSXDeliveryCount = 1", "JMSRedelivered = FALSE");

    static final List<String> NOT_MATCHING = List.of(
            "FALSE", "no", "NOT yes", "i = 8", "i > 7", "(no OR yes) AND no", "i BETWEEN 8 AND 6", "i NOT BETWEEN 7 AND 7",
            "word = 'PEAR'", "word IN ('fig')", "word NOT IN ('pear')", "word LIKE 'p'", "word LIKE 'p.*'", "word LIKE 'pear_'",
            "word LIKE '!_%' ESCAPE '!'", "word IS NULL", "absent IS NOT NULL",
            "absent", "NOT absent", "absent = 1", "absent > 1", "NOT (absent > 1)", "absent + 1 = 1", "absent = 1 AND yes",
            "absent BETWEEN 1 AND 2", "absent NOT BETWEEN 1 AND 2", "absent IN ('a')", "absent NOT IN ('a')",
            "absent LIKE '%'", "absent NOT LIKE 'a'",
            "digits = 7", "digits > 5", "i = '7'", "yes = 'true'", "yes = 1",
            "JMSType IS NULL", "JMSDeliveryMode = 'NON_PERSISTENT'", "JMSPriority = 4");

    Message sample() throws JMSException {
        var sample = message("sample", "yes", true, "no", false, "b", (byte) 1, "s", (short) 300, "i", 7, "l", 5_000_000_000L,
                "f", 1.5f, "d", -2.25, "word", "pear", "quote", "it's", "empty", "", "accent", "é€", "digits", "7",
                "marks", "_a%.*", "nothing", null, "$a_1", 1, "JMSXGroupID", "g", "JMSXGroupSeq", 2);
        sample.setJMSType("car");
        sample.setJMSCorrelationID("order");
        return sample;
    }

    @Case
    void theLanguageInABrowser() throws Exception {
        send(queue, sample(), DeliveryMode.PERSISTENT, 6, 0);
        var wrong = new ArrayList<String>();
        for (var selector : MATCHING) if (browse(queue, selector).isEmpty()) wrong.add(selector);
        for (var selector : NOT_MATCHING) if (!browse(queue, selector).isEmpty()) wrong.add(selector);
        same(wrong, List.of());
    }

    @Case
    void theLanguageOnATopic() throws Exception {
        var subscribers = new LinkedHashMap<String, MessageConsumer>();
        for (var selectors : List.of(MATCHING, NOT_MATCHING)) {
            for (var selector : selectors) {
                subscribers.put(selector, session.createConsumer(topic, selector.isEmpty() ? "" : "sentinel OR (" + selector + ")"));
            }
        }
        send(topic, sample(), DeliveryMode.PERSISTENT, 6, 0);
        send(topic, message(SENTINEL, SENTINEL, true));
        var wrong = new ArrayList<String>();
        for (var each : subscribers.entrySet()) {
            if (text(next(each.getValue())).equals("sample") != MATCHING.contains(each.getKey())) wrong.add(each.getKey());
        }
        same(wrong, List.of());
    }

    @Case
    void badSyntaxIsRefused() throws Exception {
        for (var selector : List.of("i =", "= 1", "(i = 1", "word = 'open", "i BETWEEN 1", "word IN ()", "word LIKE 1", "NULL = AND", "1 + 1")) {
            fails(InvalidSelectorException.class, () -> session.createConsumer(queue, selector));
            fails(InvalidSelectorException.class, () -> session.createDurableSubscriber(topic, "s", selector, false));
            fails(InvalidSelectorException.class, () -> browse(queue, selector));
        }
        expectLeft(queue);
    }

    @Case
    void theSendersIdAndTimestampAreSelected() throws Exception {
        send(queue, "a");
        var sent = send(queue, message("b"));
        var selector = "JMSMessageID = '" + sent.getJMSMessageID() + "' AND JMSTimestamp = " + sent.getJMSTimestamp();
        expect(session.createConsumer(queue, selector), "b");
        expectLeft(queue, "a");
    }

    @Case(options = {"", NO_PREFETCH})
    void whatDoesNotMatchStaysForOthers() throws Exception {
        for (int n = 0; n < 6; n++) send(queue, message("" + n, "odd", n % 2 == 1));
        var odd = session.createConsumer(queue, "odd OR sentinel");
        expectOnly(odd, "1", "3", "5");
        odd.close();
        var rest = session.createConsumer(queue);
        expectDelivery(1, rest, "0", "2", "4");
        expectOnly(rest);
    }

    @Case
    void aMatchIsFoundBehindABacklog() throws Exception {
        fill(queue, 150);
        send(queue, message("wanted", "wanted", true));
        expect(session.createConsumer(queue, "wanted"), "wanted");
    }

    @Case
    void eachRequesterSelectsItsReply() throws Exception {
        for (var text : numbers(0, 10)) {
            var reply = message(text);
            reply.setJMSCorrelationID("request " + text);
            send(queue, reply);
        }
        for (int n = 9; n >= 0; n--) {
            var consumer = session.createConsumer(queue, "JMSCorrelationID = 'request " + n + "'");
            expect(consumer, "" + n);
            consumer.close();
        }
        expectLeft(queue);
    }
}
