import java.util.*;
import javax.jms.*;

/** The five bodies, plain and compressed. */
class Bodies extends Scenario {
    static final String COMPRESSED = "jms.useCompression=true";
    static final String AWKWARD_TEXT = "nul \0, é, €, \uD83D\uDE00, a line\r\nand a colon:";
    /** The client garbles NUL and emoji when it reads them from a map or a property. */
    static final String ACCENTED_TEXT = "é, €, a line\r\nand a colon:";
    static final List<Object> EVERY_TYPE = List.of(true, (byte) -128, (short) -32768, '€', Integer.MIN_VALUE,
            Long.MAX_VALUE, Float.MIN_VALUE, Double.NaN, ACCENTED_TEXT, "", "long ".repeat(20_000), new byte[] {0, -1, 2});

    static byte[] noise(int length) {
        var bytes = new byte[length];
        new Random(length).nextBytes(bytes);
        return bytes;
    }

    @Case(options = {"", COMPRESSED})
    void textArrivesAsSent() throws Exception {
        for (var text : Arrays.asList("plain", "", null, AWKWARD_TEXT, "half a pair \uD83D", "é".repeat(100_000))) {
            same(text(throughQueue(message(text))), text);
        }
    }

    @Case(options = {"", COMPRESSED}, each = {"0", "1", "65536", "3000000"})
    void bytesArriveAsSent(String length) throws Exception {
        var body = noise(Integer.parseInt(length));
        var sent = session.createBytesMessage();
        sent.writeBytes(body);
        same(bytes(throughQueue(sent)), body);
    }

    @Case(options = {"", COMPRESSED})
    void aMapKeepsEveryType() throws Exception {
        var sent = session.createMapMessage();
        for (int i = 0; i < EVERY_TYPE.size(); i++) sent.setObject("é" + i, EVERY_TYPE.get(i));
        sent.setObject("null", null);
        sent.setObject("nested", Map.of("list", List.of(1, 2L)));
        var got = (MapMessage) throughQueue(sent);
        for (int i = 0; i < EVERY_TYPE.size(); i++) same(got.getObject("é" + i), EVERY_TYPE.get(i));
        check(got.itemExists("null") && !got.itemExists("absent"), "null differs from absent");
        same(got.getObject("nested"), Map.of("list", List.of(1, 2L)));
        fails(MessageNotWriteableException.class, () -> got.setInt("n", 1));
    }

    @Case(options = {"", COMPRESSED})
    void aStreamKeepsEveryType() throws Exception {
        var sent = session.createStreamMessage();
        for (var value : EVERY_TYPE) sent.writeObject(value);
        sent.writeObject(null);
        var got = (StreamMessage) throughQueue(sent);
        for (var value : EVERY_TYPE) same(got.readObject(), value);
        same(got.readObject(), null);
        fails(MessageEOFException.class, got::readObject);
    }

    @Case(options = {"jms.trustAllPackages=true", "jms.trustAllPackages=true&" + COMPRESSED})
    void anObjectArrivesAsSent() throws Exception {
        var object = new ArrayList<>(List.of("a", 1, new Date(5)));
        same(((ObjectMessage) throughQueue(session.createObjectMessage(object))).getObject(), object);
    }

    @Case(options = {"", COMPRESSED})
    void anEmptyMessageKeepsItsKind() throws Exception {
        for (var sent : List.of(session.createMessage(), session.createTextMessage(), session.createBytesMessage(),
                session.createMapMessage(), session.createStreamMessage(), session.createObjectMessage())) {
            same(throughQueue(sent).getClass(), sent.getClass());
        }
    }

    @Case
    void aReceiverNeedNotCompress() throws Exception {
        send(session(connect(COMPRESSED), AUTO), queue, AWKWARD_TEXT);
        expectLeft(queue, AWKWARD_TEXT);
    }

    @Case
    void aReceivedMessageCanBeSentOnOrRewritten() throws Exception {
        var got = (TextMessage) throughQueue(message("first", "n", 1));
        var firstId = got.getJMSMessageID();
        got = (TextMessage) throughQueue(got);
        same(got.getText() + got.getObjectProperty("n"), "first1");
        check(!got.getJMSMessageID().equals(firstId), "it has a new id");
        got.clearBody();
        got.clearProperties();
        got.setText("second");
        got = (TextMessage) throughQueue(got);
        same(got.getText() + got.getObjectProperty("n"), "secondnull");
    }
}
