import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.*;
import java.net.Socket;
import java.util.*;

/** As much of STOMP 1.2 as the cases need. A header is written "name:value", without escapes. */
final class StompClient implements AutoCloseable {
    record Frame(String command, Map<String, String> headers, byte[] body) {
        String text() {
            return new String(body, UTF_8);
        }

        String header(String name) {
            return headers.get(name);
        }
    }

    private final Socket socket = new Socket("127.0.0.1", Integer.parseInt(System.getenv("STOMP_PORT")));
    private final InputStream in = new BufferedInputStream(socket.getInputStream());
    private final Deque<Frame> messages = new ArrayDeque<>();

    StompClient(String clientId) throws IOException {
        socket.setSoTimeout((int) Checks.PATIENCE);
        write("CONNECT", new byte[0], List.of("accept-version:1.2", "host:/", "client-id:" + clientId));
        Checks.same(read().command, "CONNECTED");
    }

    /** Waits for the frame's receipt. */
    void call(String command, byte[] body, String... headers) throws IOException {
        var all = new ArrayList<>(List.of(headers));
        all.add("receipt:1");
        write(command, body, all);
        for (var frame = read(); !frame.command.equals("RECEIPT"); frame = read()) messages.add(frame);
    }

    void call(String command, String... headers) throws IOException {
        call(command, new byte[0], headers);
    }

    void send(String destination, String text, String... headers) throws IOException {
        var all = new ArrayList<>(List.of(headers));
        all.add("destination:" + destination);
        call("SEND", text.getBytes(UTF_8), all.toArray(String[]::new));
    }

    Frame next() throws IOException {
        return messages.isEmpty() ? read() : messages.remove();
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    private void write(String command, byte[] body, List<String> headers) throws IOException {
        var frame = new ByteArrayOutputStream();
        frame.write((command + "\n").getBytes(UTF_8));
        for (var header : headers) frame.write((header.replace(":", "\\c").replaceFirst("\\\\c", ":") + "\n").getBytes(UTF_8));
        if (body.length > 0) frame.write(("content-length:" + body.length + "\n").getBytes(UTF_8));
        frame.write('\n');
        frame.write(body);
        frame.write(0);
        frame.writeTo(socket.getOutputStream());
    }

    private Frame read() throws IOException {
        var command = "";
        while (command.isEmpty()) command = line();
        var headers = new HashMap<String, String>();
        for (var line = line(); !line.isEmpty(); line = line()) {
            var parts = line.split(":", 2);
            headers.putIfAbsent(parts[0], parts[1].replace("\\c", ":"));
        }
        var frame = new Frame(command, headers, in.readNBytes(Integer.parseInt(headers.getOrDefault("content-length", "0"))));
        Checks.same(in.read(), 0);
        if (command.equals("ERROR")) throw new IOException(frame.text());
        return frame;
    }

    private String line() throws IOException {
        var line = new ByteArrayOutputStream();
        for (int b = in.read(); b != '\n'; b = in.read()) {
            if (b < 0) throw new EOFException();
            line.write(b);
        }
        return line.toString(UTF_8);
    }
}
