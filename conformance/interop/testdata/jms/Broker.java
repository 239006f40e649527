import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.*;
import java.util.Base64;
import java.util.concurrent.Phaser;

/** The broker under test, which jms_test.go runs and describes in the environment. */
final class Broker {
    static final boolean IS_CAIRN = System.getenv("BROKER").equals("Cairn");
    static final String URL = System.getenv("OPENWIRE_URL");

    private static volatile Phaser kills;
    private static volatile boolean lowOnDisk;

    /** Calls Cairn's HTTP API. The JSON has ' for ", here and in the answer. */
    static String api(String method, String path, String json) throws IOException {
        return http(method, System.getenv("API_URL") + path, json.replace('\'', '"')).replace('"', '\'');
    }

    static String api(String path) throws IOException {
        return api("GET", path, "");
    }

    static void shareKillsAmong(int cases) {
        kills = new Phaser(cases) {
            @Override
            protected boolean onAdvance(int phase, int remaining) {
                if (remaining == 0) return true;
                try {
                    http("POST", System.getenv("KILL_URL") + "?low-on-disk=" + lowOnDisk, "");
                } catch (IOException failure) {
                    failure.printStackTrace();
                    System.exit(1);
                }
                return false;
            }
        };
    }

    static void leaveKills() {
        if (kills != null) kills.arriveAndDeregister();
    }

    /** Once every running case has asked for it, kills the broker and starts it again. */
    static void killAndRestart(boolean withDiskAlarm) {
        lowOnDisk = withDiskAlarm;
        kills.arriveAndAwaitAdvance();
    }

    private static String http(String method, String url, String body) throws IOException {
        var request = (HttpURLConnection) new URL(url).openConnection(Proxy.NO_PROXY);
        request.setRequestMethod(method);
        request.setRequestProperty("Authorization", "Basic " + Base64.getEncoder().encodeToString("guest:guest".getBytes(UTF_8)));
        request.setRequestProperty("Content-Type", "application/json");
        request.setRequestProperty("Connection", "close");
        if (!method.equals("GET")) {
            request.setDoOutput(true);
            request.getOutputStream().write(body.getBytes(UTF_8));
        }
        if (request.getResponseCode() >= 400) {
            throw new IOException(method + " " + url + ": " + new String(request.getErrorStream().readAllBytes(), UTF_8));
        }
        return new String(request.getInputStream().readAllBytes(), UTF_8);
    }
}
