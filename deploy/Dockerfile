# Build from the root of a clone: docker build -f deploy/Dockerfile -t cairn .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /cairn ./cmd/cairn && mkdir /data

FROM scratch
COPY --from=build /cairn /usr/local/bin/cairn
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=10001:10001 /data /data
USER 10001:10001
ENV CAIRN_DATA=/data CAIRN_AMQP=:5672 CAIRN_STOMP=:61613 CAIRN_OPENWIRE=:61616 CAIRN_HTTP=:15672
VOLUME /data
EXPOSE 5672 61613 61616 15672 7672
ENTRYPOINT ["/usr/local/bin/cairn"]
CMD ["serve"]
