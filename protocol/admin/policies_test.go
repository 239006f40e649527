package admin_test

import (
	"strings"
	"testing"

	"github.com/cairnmq/cairn"
)

func TestAPolicyWithALookaroundDeadLetters(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{`^(?!amq\\.|work_error).*`, `^.*(?<!_error)$`} {
		s := start(t, cairn.Config{Queues: []cairn.Queue{{Name: "work"}, {Name: "work_error"}}})
		s.run(`POST /api/definitions {"policies": [{"vhost": "/", "name": "p", "pattern": "` + pattern +
			`", "definition": {"dead-letter-exchange": "", "dead-letter-routing-key": "work_error"}}]} => 200`)
		s.send("work", "m")
		s.run(`
			POST /api/queues/%2F/work/get {"count": 1, "ackmode": "reject_requeue_false", "encoding": "auto"} => 200 "m"
			GET /api/queues/%2F/work_error?columns=policy,messages => 200 {"messages":1}`)
	}
}

func TestAPatternThatRunsOutOfTimeIsRefusedAndGrantsNothing(t *testing.T) {
	t.Parallel()
	const slow = `^(?!(a+)+$)` // true of hard, but only after 2^60 steps
	hard := strings.Repeat("a", 60) + "!"
	start(t, cairn.Config{}).run(strings.NewReplacer("SLOW", slow, "HARD", hard).Replace(`
		PUT /api/policies/%2F/p {"pattern": "SLOW", "definition": {"max-length": 1}} => 201
		PUT /api/queues/%2F/HARD => 400 the pattern of policy 'p' cannot be tried
		PUT /api/exchanges/%2F/HARD {"type": "direct"} => 400 the pattern of policy 'p' cannot be tried
		DELETE /api/policies/%2F/p => 204
		PUT /api/queues/%2F/HARD => 201
		PUT /api/policies/%2F/p {"pattern": "SLOW", "definition": {"max-length": 1}} => 400 takes too long
		PUT /api/users/u {"password": "u", "tags": "management"} => 201
		PUT /api/permissions/%2F/u {"configure": "SLOW", "write": "", "read": ""} => 201
		@u DELETE /api/queues/%2F/HARD => 403 takes too long
		@u PUT /api/queues/%2F/aa => 403
		@u PUT /api/queues/%2F/ab => 201`))
}

func TestAPolicyTakesTheKeysThatTuneRabbitMQ(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	s.run(`
		PUT /api/queues/%2F/c => 201
		PUT /api/queues/%2F/q {"arguments": {"x-queue-type": "quorum"}} => 201`)
	for key, reaches := range map[string]string{
		`"queue-mode": "lazy"`: `[{"policy":"p"},{}]`, `"queue-version": 2`: `[{"policy":"p"},{"policy":"p"}]`,
		`"dead-letter-strategy": "at-least-once"`: `[{},{"policy":"p"}]`, `"queue-leader-locator": "balanced"`: `[{"policy":"p"},{"policy":"p"}]`,
		`"max-in-memory-length": 0`: `[{},{"policy":"p"}]`, `"target-group-size": 3`: `[{},{"policy":"p"}]`,
		`"delivery-limit": 2`: `[{"policy":"p"},{"policy":"p"}]`, `"target-group-size": 3, "max-deliveries": 2.0`: `[{"policy":"p"},{"policy":"p"}]`,
	} {
		s.run(`PUT /api/policies/%2F/p {"pattern": ".*", "definition": {"message-ttl": 60000.0, ` + key + `}} => 201
			GET /api/queues?columns=policy => 200 ` + reaches + `
			DELETE /api/policies/%2F/p => 204`)
	}
	s.run(`
		PUT /api/policies/%2F/p {"pattern": ".*", "definition": {"federation-upstream": "hq"}} => 400 federation-upstream
		PUT /api/queues/%2F/n {"arguments": {"x-max-age": "1D"}} => 400 x-max-age
		PUT /api/queues/%2F/n {"arguments": {"x-last-value-key": ""}} => 400 x-last-value-key`)
}

func startWithPolicymaker(t *testing.T) site {
	s := start(t, cairn.Config{Queues: []cairn.Queue{{Name: "payroll"}, {Name: "team.work"}, {Name: "team.inbox"}}})
	s.run(`
		PUT /api/users/pm {"password": "pm", "tags": "policymaker"} => 201
		PUT /api/permissions/%2F/pm {"configure": "^team\\.", "write": "^team\\.", "read": "^team\\."} => 201
		@pm PUT /api/exchanges/%2F/team.x {"type": "fanout"} => 201
		@pm POST /api/bindings/%2F/e/team.x/q/team.inbox => 201`)
	return s
}

func TestAPolicyReachesOnlyWhatItsAuthorMayConfigure(t *testing.T) {
	t.Parallel()
	s := startWithPolicymaker(t)
	s.run(`
		PUT /api/policies/%2F/cap {"pattern": ".*", "definition": {"max-length": 9}} => 201
		@pm PUT /api/policies/%2F/p {"pattern": "^(pay|amq|team.work)", "priority": 9, "author": "", "definition": {"max-length": 1, "dead-letter-exchange": "team.x", "alternate-exchange": "team.x"}} => 201`)
	s.send("payroll", "secret", "2")
	s.run(`
		GET /api/queues?columns=messages,policy => 200 [{"messages":2,"policy":"cap"},{"messages":0,"policy":"cap"},{"messages":0,"policy":"p"}]
		POST /api/exchanges/%2F/amq.direct/publish {"payload": "secret"} => 200 false`)

	copied := start(t, cairn.Config{})
	copied.run(`POST /api/definitions ` + strings.TrimSpace(s.do("GET /api/definitions").body) + ` => 200
		GET /api/queues?columns=policy => 200 [{"policy":"cap"},{"policy":"cap"},{"policy":"p"}]`)

	s.run(`
		PUT /api/permissions/%2F/pm {"configure": "^team\\.", "write": "^team\\.", "read": ""} => 204
		GET /api/queues/%2F/team.work?columns=policy => 200 cap
		PUT /api/permissions/%2F/pm {"configure": "^team\\.", "write": "^team\\.", "read": "^team\\."} => 204
		GET /api/queues/%2F/team.work?columns=policy => 200 "p"
		DELETE /api/users/pm => 204
		GET /api/queues/%2F/team.work?columns=policy => 200 cap`)
}

func TestAPolicySendsMessagesOnlyWhereItsAuthorMay(t *testing.T) {
	t.Parallel()
	startWithPolicymaker(t).run(`
		@pm PUT /api/policies/%2F/p {"pattern": "^team", "definition": {"dead-letter-exchange": "", "dead-letter-routing-key": "payroll"}} => 403 amq.default
		@pm PUT /api/policies/%2F/p {"pattern": "^team", "definition": {"error-queue": "payroll"}} => 403 payroll
		@pm PUT /api/policies/%2F/p {"pattern": "^team", "definition": {"alternate-exchange": "amq.direct"}} => 403 amq.direct
		PUT /api/queues/%2F/team.retry {"arguments": {"x-dead-letter-exchange": ""}} => 201
		@pm PUT /api/policies/%2F/p {"pattern": "retry", "definition": {"dead-letter-routing-key": "payroll"}} => 201
		GET /api/queues/%2F/team.retry?columns=policy => 200 {}
		@pm PUT /api/policies/%2F/p {"pattern": "retry", "definition": {"error-queue": "team.errors"}} => 204
		GET /api/queues/%2F/team.retry?columns=error_queue => 200 team.errors`)
}

func TestAPolicymakerLeavesOthersPoliciesAlone(t *testing.T) {
	t.Parallel()
	startWithPolicymaker(t).run(`
		PUT /api/policies/%2F/safety {"pattern": "^pay", "definition": {"error-queue": true}} => 201
		@pm PUT /api/policies/%2F/safety {"pattern": "^team", "definition": {"max-length": 1}} => 403 is not one of user
		@pm DELETE /api/policies/%2F/safety => 403
		@pm PUT /api/policies/%2F/own {"pattern": "^team", "definition": {"max-length": 1}} => 201
		@pm DELETE /api/policies/%2F/own => 204
		PUT /api/permissions/%2F/pm {"configure": ".*", "write": "", "read": ""} => 204
		@pm DELETE /api/policies/%2F/safety => 204`)
}

func TestAtLeastOnceDeadLetteringKeepsWhatNoQueueTakes(t *testing.T) {
	t.Parallel()
	s := start(t, cairn.Config{})
	s.run(`
		PUT /api/queues/%2F/a {"arguments": {"x-queue-type": "quorum", "x-dead-letter-exchange": "absent", "x-dead-letter-strategy": "at-least-once"}} => 201
		PUT /api/queues/%2F/b {"arguments": {"x-queue-type": "quorum", "x-dead-letter-exchange": "amq.direct"}} => 201
		PUT /api/queues/%2F/c {"arguments": {"x-queue-type": "quorum", "x-dead-letter-exchange": "amq.direct"}} => 201
		PUT /api/policies/%2F/p {"pattern": "^b", "definition": {"dead-letter-strategy": "at-least-twice"}} => 400 dead-letter-strategy
		PUT /api/policies/%2F/p {"pattern": "^b", "definition": {"dead-letter-strategy": "at-least-once"}} => 201`)
	for _, queue := range []string{"a", "b", "c"} {
		s.send(queue, queue)
		s.run(`POST /api/queues/%2F/` + queue + `/get {"count": 1, "ackmode": "reject_requeue_false", "encoding": "auto"} => 200`)
	}
	equal(t, s.payloads("/api/queues/%2F/$sys.undelivered/messages"), "a b")
}
