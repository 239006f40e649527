package wire

// The methods of AMQP 0-9-1, with RabbitMQ's extensions.
const (
	IDConnectionStart          MethodID = ClassConnection<<16 | 10
	IDConnectionStartOk        MethodID = ClassConnection<<16 | 11
	IDConnectionSecure         MethodID = ClassConnection<<16 | 20
	IDConnectionSecureOk       MethodID = ClassConnection<<16 | 21
	IDConnectionTune           MethodID = ClassConnection<<16 | 30
	IDConnectionTuneOk         MethodID = ClassConnection<<16 | 31
	IDConnectionOpen           MethodID = ClassConnection<<16 | 40
	IDConnectionOpenOk         MethodID = ClassConnection<<16 | 41
	IDConnectionClose          MethodID = ClassConnection<<16 | 50
	IDConnectionCloseOk        MethodID = ClassConnection<<16 | 51
	IDConnectionBlocked        MethodID = ClassConnection<<16 | 60
	IDConnectionUnblocked      MethodID = ClassConnection<<16 | 61
	IDConnectionUpdateSecret   MethodID = ClassConnection<<16 | 70
	IDConnectionUpdateSecretOk MethodID = ClassConnection<<16 | 71

	IDChannelOpen    MethodID = ClassChannel<<16 | 10
	IDChannelOpenOk  MethodID = ClassChannel<<16 | 11
	IDChannelFlow    MethodID = ClassChannel<<16 | 20
	IDChannelFlowOk  MethodID = ClassChannel<<16 | 21
	IDChannelClose   MethodID = ClassChannel<<16 | 40
	IDChannelCloseOk MethodID = ClassChannel<<16 | 41

	IDAccessRequest   MethodID = ClassAccess<<16 | 10
	IDAccessRequestOk MethodID = ClassAccess<<16 | 11

	IDExchangeDeclare   MethodID = ClassExchange<<16 | 10
	IDExchangeDeclareOk MethodID = ClassExchange<<16 | 11
	IDExchangeDelete    MethodID = ClassExchange<<16 | 20
	IDExchangeDeleteOk  MethodID = ClassExchange<<16 | 21
	IDExchangeBind      MethodID = ClassExchange<<16 | 30
	IDExchangeBindOk    MethodID = ClassExchange<<16 | 31
	IDExchangeUnbind    MethodID = ClassExchange<<16 | 40
	IDExchangeUnbindOk  MethodID = ClassExchange<<16 | 51

	IDQueueDeclare   MethodID = ClassQueue<<16 | 10
	IDQueueDeclareOk MethodID = ClassQueue<<16 | 11
	IDQueueBind      MethodID = ClassQueue<<16 | 20
	IDQueueBindOk    MethodID = ClassQueue<<16 | 21
	IDQueuePurge     MethodID = ClassQueue<<16 | 30
	IDQueuePurgeOk   MethodID = ClassQueue<<16 | 31
	IDQueueDelete    MethodID = ClassQueue<<16 | 40
	IDQueueDeleteOk  MethodID = ClassQueue<<16 | 41
	IDQueueUnbind    MethodID = ClassQueue<<16 | 50
	IDQueueUnbindOk  MethodID = ClassQueue<<16 | 51

	IDBasicQos          MethodID = ClassBasic<<16 | 10
	IDBasicQosOk        MethodID = ClassBasic<<16 | 11
	IDBasicConsume      MethodID = ClassBasic<<16 | 20
	IDBasicConsumeOk    MethodID = ClassBasic<<16 | 21
	IDBasicCancel       MethodID = ClassBasic<<16 | 30
	IDBasicCancelOk     MethodID = ClassBasic<<16 | 31
	IDBasicPublish      MethodID = ClassBasic<<16 | 40
	IDBasicReturn       MethodID = ClassBasic<<16 | 50
	IDBasicDeliver      MethodID = ClassBasic<<16 | 60
	IDBasicGet          MethodID = ClassBasic<<16 | 70
	IDBasicGetOk        MethodID = ClassBasic<<16 | 71
	IDBasicGetEmpty     MethodID = ClassBasic<<16 | 72
	IDBasicAck          MethodID = ClassBasic<<16 | 80
	IDBasicReject       MethodID = ClassBasic<<16 | 90
	IDBasicRecoverAsync MethodID = ClassBasic<<16 | 100
	IDBasicRecover      MethodID = ClassBasic<<16 | 110
	IDBasicRecoverOk    MethodID = ClassBasic<<16 | 111
	IDBasicNack         MethodID = ClassBasic<<16 | 120

	IDConfirmSelect   MethodID = ClassConfirm<<16 | 10
	IDConfirmSelectOk MethodID = ClassConfirm<<16 | 11

	IDTxSelect     MethodID = ClassTx<<16 | 10
	IDTxSelectOk   MethodID = ClassTx<<16 | 11
	IDTxCommit     MethodID = ClassTx<<16 | 20
	IDTxCommitOk   MethodID = ClassTx<<16 | 21
	IDTxRollback   MethodID = ClassTx<<16 | 30
	IDTxRollbackOk MethodID = ClassTx<<16 | 31
)

var methods = map[MethodID]methodEntry{
	IDConnectionStart:          entry[ConnectionStart]("connection.start"),
	IDConnectionStartOk:        entry[ConnectionStartOk]("connection.start-ok"),
	IDConnectionSecure:         entry[ConnectionSecure]("connection.secure"),
	IDConnectionSecureOk:       entry[ConnectionSecureOk]("connection.secure-ok"),
	IDConnectionTune:           entry[ConnectionTune]("connection.tune"),
	IDConnectionTuneOk:         entry[ConnectionTuneOk]("connection.tune-ok"),
	IDConnectionOpen:           entry[ConnectionOpen]("connection.open"),
	IDConnectionOpenOk:         entry[ConnectionOpenOk]("connection.open-ok"),
	IDConnectionClose:          entry[ConnectionClose]("connection.close"),
	IDConnectionCloseOk:        entry[ConnectionCloseOk]("connection.close-ok"),
	IDConnectionBlocked:        entry[ConnectionBlocked]("connection.blocked"),
	IDConnectionUnblocked:      entry[ConnectionUnblocked]("connection.unblocked"),
	IDConnectionUpdateSecret:   entry[ConnectionUpdateSecret]("connection.update-secret"),
	IDConnectionUpdateSecretOk: entry[ConnectionUpdateSecretOk]("connection.update-secret-ok"),
	IDChannelOpen:              entry[ChannelOpen]("channel.open"),
	IDChannelOpenOk:            entry[ChannelOpenOk]("channel.open-ok"),
	IDChannelFlow:              entry[ChannelFlow]("channel.flow"),
	IDChannelFlowOk:            entry[ChannelFlowOk]("channel.flow-ok"),
	IDChannelClose:             entry[ChannelClose]("channel.close"),
	IDChannelCloseOk:           entry[ChannelCloseOk]("channel.close-ok"),
	IDAccessRequest:            entry[AccessRequest]("access.request"),
	IDAccessRequestOk:          entry[AccessRequestOk]("access.request-ok"),
	IDExchangeDeclare:          entry[ExchangeDeclare]("exchange.declare"),
	IDExchangeDeclareOk:        entry[ExchangeDeclareOk]("exchange.declare-ok"),
	IDExchangeDelete:           entry[ExchangeDelete]("exchange.delete"),
	IDExchangeDeleteOk:         entry[ExchangeDeleteOk]("exchange.delete-ok"),
	IDExchangeBind:             entry[ExchangeBind]("exchange.bind"),
	IDExchangeBindOk:           entry[ExchangeBindOk]("exchange.bind-ok"),
	IDExchangeUnbind:           entry[ExchangeUnbind]("exchange.unbind"),
	IDExchangeUnbindOk:         entry[ExchangeUnbindOk]("exchange.unbind-ok"),
	IDQueueDeclare:             entry[QueueDeclare]("queue.declare"),
	IDQueueDeclareOk:           entry[QueueDeclareOk]("queue.declare-ok"),
	IDQueueBind:                entry[QueueBind]("queue.bind"),
	IDQueueBindOk:              entry[QueueBindOk]("queue.bind-ok"),
	IDQueuePurge:               entry[QueuePurge]("queue.purge"),
	IDQueuePurgeOk:             entry[QueuePurgeOk]("queue.purge-ok"),
	IDQueueDelete:              entry[QueueDelete]("queue.delete"),
	IDQueueDeleteOk:            entry[QueueDeleteOk]("queue.delete-ok"),
	IDQueueUnbind:              entry[QueueUnbind]("queue.unbind"),
	IDQueueUnbindOk:            entry[QueueUnbindOk]("queue.unbind-ok"),
	IDBasicQos:                 entry[BasicQos]("basic.qos"),
	IDBasicQosOk:               entry[BasicQosOk]("basic.qos-ok"),
	IDBasicConsume:             entry[BasicConsume]("basic.consume"),
	IDBasicConsumeOk:           entry[BasicConsumeOk]("basic.consume-ok"),
	IDBasicCancel:              entry[BasicCancel]("basic.cancel"),
	IDBasicCancelOk:            entry[BasicCancelOk]("basic.cancel-ok"),
	IDBasicPublish:             entry[BasicPublish]("basic.publish"),
	IDBasicReturn:              entry[BasicReturn]("basic.return"),
	IDBasicDeliver:             entry[BasicDeliver]("basic.deliver"),
	IDBasicGet:                 entry[BasicGet]("basic.get"),
	IDBasicGetOk:               entry[BasicGetOk]("basic.get-ok"),
	IDBasicGetEmpty:            entry[BasicGetEmpty]("basic.get-empty"),
	IDBasicAck:                 entry[BasicAck]("basic.ack"),
	IDBasicReject:              entry[BasicReject]("basic.reject"),
	IDBasicRecoverAsync:        entry[BasicRecoverAsync]("basic.recover-async"),
	IDBasicRecover:             entry[BasicRecover]("basic.recover"),
	IDBasicRecoverOk:           entry[BasicRecoverOk]("basic.recover-ok"),
	IDBasicNack:                entry[BasicNack]("basic.nack"),
	IDConfirmSelect:            entry[ConfirmSelect]("confirm.select"),
	IDConfirmSelectOk:          entry[ConfirmSelectOk]("confirm.select-ok"),
	IDTxSelect:                 entry[TxSelect]("tx.select"),
	IDTxSelectOk:               entry[TxSelectOk]("tx.select-ok"),
	IDTxCommit:                 entry[TxCommit]("tx.commit"),
	IDTxCommitOk:               entry[TxCommitOk]("tx.commit-ok"),
	IDTxRollback:               entry[TxRollback]("tx.rollback"),
	IDTxRollbackOk:             entry[TxRollbackOk]("tx.rollback-ok"),
}
