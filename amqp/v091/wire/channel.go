package wire

// ChannelOpen opens a channel.
type ChannelOpen struct{}

// ID implements Method.
func (*ChannelOpen) ID() MethodID { return IDChannelOpen }

func (*ChannelOpen) fields(c *codec) { c.reservedShortString() }

// ChannelOpenOk answers channel.open.
type ChannelOpenOk struct{}

// ID implements Method.
func (*ChannelOpenOk) ID() MethodID { return IDChannelOpenOk }

func (*ChannelOpenOk) fields(c *codec) { c.reservedLongString() }

// ChannelFlow pauses or resumes content.
type ChannelFlow struct{ Active bool }

// ID implements Method.
func (*ChannelFlow) ID() MethodID { return IDChannelFlow }

func (m *ChannelFlow) fields(c *codec) { c.bits(&m.Active) }

// ChannelFlowOk answers channel.flow.
type ChannelFlowOk struct{ Active bool }

// ID implements Method.
func (*ChannelFlowOk) ID() MethodID { return IDChannelFlowOk }

func (m *ChannelFlowOk) fields(c *codec) { c.bits(&m.Active) }

// ChannelClose ends a channel. Cause is the method that failed, if one did.
type ChannelClose struct {
	ReplyCode Code
	ReplyText string
	Cause     MethodID
}

// ID implements Method.
func (*ChannelClose) ID() MethodID { return IDChannelClose }

func (m *ChannelClose) fields(c *codec) {
	c.code(&m.ReplyCode)
	c.shortString(&m.ReplyText)
	c.methodID(&m.Cause)
}

// ChannelCloseOk answers channel.close.
type ChannelCloseOk struct{}

// ID implements Method.
func (*ChannelCloseOk) ID() MethodID { return IDChannelCloseOk }

func (*ChannelCloseOk) fields(*codec) {}

// AccessRequest asks for a ticket, as clients from AMQP 0-8 do.
type AccessRequest struct {
	Realm     string
	Exclusive bool
	Passive   bool
	Active    bool
	Write     bool
	Read      bool
}

// ID implements Method.
func (*AccessRequest) ID() MethodID { return IDAccessRequest }

func (m *AccessRequest) fields(c *codec) {
	c.shortString(&m.Realm)
	c.bits(&m.Exclusive, &m.Passive, &m.Active, &m.Write, &m.Read)
}

// AccessRequestOk answers access.request.
type AccessRequestOk struct{ Ticket uint16 }

// ID implements Method.
func (*AccessRequestOk) ID() MethodID { return IDAccessRequestOk }

func (m *AccessRequestOk) fields(c *codec) { c.short(&m.Ticket) }

// ConfirmSelect turns publisher confirms on.
type ConfirmSelect struct{ NoWait bool }

// ID implements Method.
func (*ConfirmSelect) ID() MethodID { return IDConfirmSelect }

func (m *ConfirmSelect) fields(c *codec) { c.bits(&m.NoWait) }

// ConfirmSelectOk answers confirm.select.
type ConfirmSelectOk struct{}

// ID implements Method.
func (*ConfirmSelectOk) ID() MethodID { return IDConfirmSelectOk }

func (*ConfirmSelectOk) fields(*codec) {}

// TxSelect makes a channel transactional.
type TxSelect struct{}

// ID implements Method.
func (*TxSelect) ID() MethodID { return IDTxSelect }

func (*TxSelect) fields(*codec) {}

// TxSelectOk answers tx.select.
type TxSelectOk struct{}

// ID implements Method.
func (*TxSelectOk) ID() MethodID { return IDTxSelectOk }

func (*TxSelectOk) fields(*codec) {}

// TxCommit commits the channel's transaction.
type TxCommit struct{}

// ID implements Method.
func (*TxCommit) ID() MethodID { return IDTxCommit }

func (*TxCommit) fields(*codec) {}

// TxCommitOk answers tx.commit.
type TxCommitOk struct{}

// ID implements Method.
func (*TxCommitOk) ID() MethodID { return IDTxCommitOk }

func (*TxCommitOk) fields(*codec) {}

// TxRollback abandons the channel's transaction.
type TxRollback struct{}

// ID implements Method.
func (*TxRollback) ID() MethodID { return IDTxRollback }

func (*TxRollback) fields(*codec) {}

// TxRollbackOk answers tx.rollback.
type TxRollbackOk struct{}

// ID implements Method.
func (*TxRollbackOk) ID() MethodID { return IDTxRollbackOk }

func (*TxRollbackOk) fields(*codec) {}
