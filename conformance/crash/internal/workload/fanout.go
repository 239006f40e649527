package workload

import "github.com/cairnmq/cairn/conformance/internal/client"

// mostAnnouncements bounds an announcer's steps, since an audit has to read each
// of its messages from every subscriber.
const mostAnnouncements = 12

// announcer makes dead letters that go to all the subscribers. It rejects its
// messages, or lets them expire.
var announcer = Role{name: "announcer", prepare: func(a *actor) (func() error, error) {
	step := func() error { return a.publish(toNotices, a.several(toNotices, 5)...) }
	if a.oneIn(2) {
		from, err := a.subscribe("notices", client.Options{Prefetch: 4})
		if err != nil {
			return nil, err
		}
		step = func() error {
			if err := a.publish(toNotices, a.plain()); err != nil {
				return err
			}
			d, _, err := from.receive()
			if err != nil {
				return err
			}
			return a.TryReject(d)
		}
	}
	steps := 0
	return func() error {
		if steps++; steps > mostAnnouncements {
			<-a.ended.Done()
			return a.ended.Err()
		}
		return step()
	}, nil
}}
