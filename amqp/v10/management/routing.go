package management

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/cairnmq/cairn/amqp/v10/address"
	"github.com/cairnmq/cairn/amqp/v10/content"
	"github.com/cairnmq/cairn/amqp/v10/wire"
	"github.com/cairnmq/cairn/core"
	"github.com/cairnmq/cairn/core/props"
)

func (n Node) putExchange(r request) (response, error) {
	spec := core.ExchangeSpec{Name: r.name, Type: "direct", Durable: true}
	f := fields{
		flags: map[string]*bool{"durable": &spec.Durable, "auto_delete": &spec.AutoDelete, "internal": &spec.Internal},
		texts: map[string]*string{"type": &spec.Type}, arguments: &spec.Args,
	}
	if err := f.read(r.body); err != nil {
		return done, err
	}
	return done, n.Client.DeclareExchange(spec)
}

func (n Node) deleteExchange(r request) (response, error) {
	return done, n.Client.DeleteExchange(r.name, false)
}

func (n Node) postBinding(r request) (response, error) {
	var spec core.BindingSpec
	var queue, exchange string
	f := fields{
		texts:     map[string]*string{"source": &spec.Source, "binding_key": &spec.Key, "destination_queue": &queue, "destination_exchange": &exchange},
		arguments: &spec.Args,
	}
	if err := f.read(r.body); err != nil {
		return done, err
	}
	if err := setDestination(&spec, queue, exchange); err != nil {
		return done, err
	}
	return done, n.Client.Bind(spec)
}

func setDestination(spec *core.BindingSpec, queue, exchange string) error {
	if spec.Destination, spec.ToExchange = queue+exchange, exchange != ""; (queue != "") == spec.ToExchange {
		return badRequest("a binding leads to either a queue or an exchange")
	}
	return nil
}

// parseBinding reads the parameters that name bindings, and gives that for their arguments apart.
func parseBinding(query string) (spec core.BindingSpec, arguments string, err error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return spec, "", badRequest("%.300q names no binding: %v", query, err)
	}
	spec.Source, spec.Key = values.Get("src"), values.Get("key")
	err = setDestination(&spec, values.Get("dstq"), values.Get("dste"))
	return spec, values.Get("args"), err
}

// bindingsLike gives the bindings that differ from spec in nothing but their arguments,
// to a client that could have made them.
func (n Node) bindingsLike(spec core.BindingSpec) (found []core.BindingSpec, err error) {
	if err := n.Client.CheckBinding(spec); err != nil {
		return nil, err
	}
	for _, b := range n.Broker.Bindings(n.Client.Vhost()) {
		if b.Source == spec.Source && b.Destination == spec.Destination && b.ToExchange == spec.ToExchange && b.Key == spec.Key {
			found = append(found, b.BindingSpec)
		}
	}
	return found, nil
}

func (n Node) getBindings(r request) (response, error) {
	spec, _, err := parseBinding(r.query)
	if err != nil {
		return done, err
	}
	bindings, err := n.bindingsLike(spec)
	if err != nil {
		return done, err
	}
	parameter, field := "dstq", "destination_queue"
	if spec.ToExchange {
		parameter, field = "dste", "destination_exchange"
	}
	var list wire.Builder
	for _, b := range bindings {
		location := fmt.Sprintf("/bindings/src=%s;%s=%s;key=%s;args=%s",
			address.Escape(b.Source), parameter, address.Escape(b.Destination), address.Escape(b.Key), digest(b.Args))
		list.Add(wire.Map(wire.String("source"), wire.String(b.Source), wire.String(field), wire.String(b.Destination),
			wire.String("binding_key"), wire.String(b.Key), wire.String("arguments"), content.Map(b.Args), wire.String("location"), wire.String(location)))
	}
	return response{http.StatusOK, list.List()}, nil
}

// digest stands for a binding's arguments in its location.
func digest(arguments props.Table) string {
	if len(arguments) == 0 {
		return ""
	}
	sum := sha256.Sum256(arguments)
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// asQuery rewrites a path's segment, in which "+" and "&" are themselves.
var asQuery = strings.NewReplacer(";", "&", "+", "%2B", "&", "%26")

func (n Node) deleteBinding(r request) (response, error) {
	spec, arguments, err := parseBinding(asQuery.Replace(r.name))
	if err != nil {
		return done, err
	}
	if arguments == "" {
		return done, n.Client.Unbind(spec)
	}
	bindings, err := n.bindingsLike(spec)
	for _, b := range bindings {
		if digest(b.Args) == arguments {
			return done, n.Client.Unbind(b)
		}
	}
	return done, err
}
