package wire

// SASLMechanisms is the server's offer.
type SASLMechanisms struct {
	performative
	Mechanisms []string
}

func (*SASLMechanisms) descriptor() Descriptor { return DescSASLMechanisms }
func (m *SASLMechanisms) fields(f *fields)     { f.symbols(&m.Mechanisms) }

// SASLInit is the client's choice. A nil Response waits for a challenge.
type SASLInit struct {
	performative
	Mechanism string
	Response  []byte
	Hostname  string
}

func (*SASLInit) descriptor() Descriptor { return DescSASLInit }

func (i *SASLInit) fields(f *fields) {
	f.text(codeSymbol8, &i.Mechanism)
	f.bytes(codeBinary8, &i.Response)
	f.text(codeString8, &i.Hostname)
}

// SASLChallenge asks the client for more.
type SASLChallenge struct {
	performative
	Challenge []byte
}

func (*SASLChallenge) descriptor() Descriptor { return DescSASLChallenge }
func (c *SASLChallenge) fields(f *fields)     { f.bytes(codeBinary8, &c.Challenge) }

// SASLResponse answers a challenge.
type SASLResponse struct {
	performative
	Response []byte
}

func (*SASLResponse) descriptor() Descriptor { return DescSASLResponse }
func (r *SASLResponse) fields(f *fields)     { f.bytes(codeBinary8, &r.Response) }

// SASLCode is how a login has ended.
type SASLCode uint8

// The codes.
const (
	SASLOK SASLCode = iota
	SASLAuth
	SASLSys
	SASLSysPermanent
	SASLSysTemporary
)

// SASLOutcome ends the SASL layer.
type SASLOutcome struct {
	performative
	Code           SASLCode
	AdditionalData []byte
}

func (*SASLOutcome) descriptor() Descriptor { return DescSASLOutcome }

func (o *SASLOutcome) fields(f *fields) {
	required(f, TypeUbyte, &o.Code)
	f.bytes(codeBinary8, &o.AdditionalData)
}
