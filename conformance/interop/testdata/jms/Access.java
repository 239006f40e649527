import java.io.FileInputStream;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.util.*;
import javax.jms.*;
import javax.net.ssl.TrustManagerFactory;
import javax.transaction.xa.*;
import org.apache.activemq.*;

/** Cairn's logins, vhosts, permissions, TLS, and the limits that jms_test.go sets. */
class Access extends Branches {
    static final int MAX_BODY = 4 << 20, MAX_CONSUMERS = 200;

    /** Makes the user {@link #id}, whose password is "secret". */
    void addUser(String vhost, String configure, String write, String read) throws Exception {
        Broker.api("PUT", "/users/" + id, "{'password': 'secret', 'tags': ''}");
        Broker.api("PUT", "/permissions/" + vhost + "/" + id, "{'configure': '%s', 'write': '%s', 'read': '%s'}".formatted(configure, write, read));
    }

    static String login(String user, String password) {
        return "jms.userName=" + user + "&jms.password=" + password;
    }

    @Case
    void aBadLoginIsRefused() throws Exception {
        fails(JMSSecurityException.class, () -> connect(login("guest", "wrong")));
        fails(JMSSecurityException.class, () -> connect(login("nobody", "secret")));
        connect(login("guest", "guest"));
    }

    @Case
    void aLoginNamesItsVhost() throws Exception {
        Broker.api("PUT", "/vhosts/" + id, "{}");
        addUser(id, ".*", ".*", ".*");
        fails(JMSSecurityException.class, () -> connect(login(id, "secret")));
        refuses(() -> connect(login(id + "@@missing", "secret")));
        var tenant = connect(login(id + "@@" + id, "secret") + "&jms.clientID=" + id);
        var outside = session.createTemporaryQueue();
        var in = session(tenant, AUTO);
        send(in, queue, "inside");
        expectLeft(queue);
        expect(in.createConsumer(queue), "inside");
        check(tenant.isDeleted((org.apache.activemq.command.ActiveMQDestination) outside), "it has not heard of another vhost's queue");
    }

    @Case
    void aRefusalLeavesTheConnectionUsable() throws Exception {
        send(queue, "readable");
        send(other, "private");
        addUser("%2F", "", "", "[.]q$");
        var in = session(connect(login(id, "secret") + "&jms.clientID=" + id + "2"), AUTO);
        fails(JMSSecurityException.class, () -> in.createConsumer(other));
        fails(JMSSecurityException.class, () -> in.createBrowser(other).getEnumeration());
        fails(JMSSecurityException.class, () -> in.createConsumer(queue("new.q")));
        fails(JMSSecurityException.class, () -> in.createConsumer(topic));
        fails(JMSSecurityException.class, () -> in.createDurableSubscriber(topic, "s"));
        fails(JMSSecurityException.class, in::createTemporaryQueue);
        fails(JMSSecurityException.class, () -> send(in, queue, "refused"));
        fails(JMSSecurityException.class, () -> in.createProducer(null).send(topic, message("refused")));
        expectOnly(in.createConsumer(queue), "readable");
    }

    @Case
    void aRefusedSendFailsItsTransaction() throws Exception {
        addUser("%2F", ".*", "^amq[.]default$", "");
        var in = session(connect(login(id, "secret")), TRANSACTED);
        var producer = in.createProducer(null);
        producer.send(queue, message("allowed"));
        producer.send(topic, message("refused"));
        fails(TransactionRolledBackException.class, in::commit);
        expectLeft(queue);
    }

    @Case
    void aStrangerCannotResolveABranch() throws Exception {
        preparedTransfer().connection().close();
        addUser("%2F", "", "", "");
        var stranger = party(login(id, "secret")).resource();
        fails(XAException.class, () -> stranger.commit(xid, false));
        fails(XAException.class, () -> stranger.rollback(xid));
        expectInDoubt();
    }

    @Case
    void aBodyOverTheLimitIsRefused() throws Exception {
        var large = session.createBytesMessage();
        large.writeBytes(new byte[MAX_BODY + 1]);
        contains(refuses(() -> send(queue, large)), "max-body");
        reconnect();
        expectLeft(queue);
    }

    @Case
    void aTransactionOverTheLimitFailsWhole() throws Exception {
        var in = session(TRANSACTED);
        contains(refuses(() -> {
            for (int i = 0; i < 10; i++) send(in, queue, "x".repeat(1 << 20));
            in.commit();
        }), "max-transaction-size");
        expectLeft(queue);
    }

    @Case
    void consumersOverTheLimitAreRefused() throws Exception {
        contains(fails(ResourceAllocationException.class, () -> {
            for (int i = 0; i <= MAX_CONSUMERS; i++) session.createConsumer(queue);
        }).getMessage(), "max-consumers");
    }

    @Case
    void aSelectorOverTheLimitIsRefused() throws Exception {
        fails(InvalidSelectorException.class, () -> session.createConsumer(queue, "word = '" + "x".repeat(40_000) + "'"));
    }

    @Case
    void aClientConnectsOverTls() throws Exception {
        var trusted = KeyStore.getInstance(KeyStore.getDefaultType());
        trusted.load(null);
        try (var pem = new FileInputStream(System.getenv("TLS_CERT"))) {
            trusted.setCertificateEntry("broker", CertificateFactory.getInstance("X.509").generateCertificate(pem));
        }
        var trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
        trust.init(trusted);
        var factory = new ActiveMQSslConnectionFactory(System.getenv("TLS_URL"));
        factory.setKeyAndTrustManagers(null, trust.getTrustManagers(), null);
        var secure = open(factory);
        secure.start();
        var in = session(secure, AUTO);
        send(in, queue, "a");
        expectOnly(in.createConsumer(queue), "a");
    }
}
