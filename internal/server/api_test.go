package server

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/turnstate/turnstate/engine"
	"github.com/turnstate/turnstate/internal/record"
	"github.com/turnstate/turnstate/lineage"
	"github.com/turnstate/turnstate/negotiation"
	"github.com/turnstate/turnstate/requestlog"
)

func TestARefundRunsOnceAndKeepsEveryDigit(t *testing.T) {
	g := newGate(t)
	const args, result = `{"amount":0.10000000000000000001,"account":9007199254740993,"vast":1e999,"note":"<&>"}`, `[18446744073709551617,null]`
	g.send(g.shop, "POST /v1/turns", `{"session":"chat","turn":"m1"}`).is(200).has(`"status":"gated","denied":false`)
	body := `{"session":"chat","turn":"m1","tool":"refund","args":` + args + `}`
	call := decoded[lineage.Call](g.send(g.shop, "POST /v1/calls", body).has(args, `"state":"pending"`))
	g.on(call, "start", object{"attempt": "early"}).refused(409, codeNotAllowed).has(`"state":"pending"`)
	g.send(g.ann, "GET /v1/requests?state=pending", nil).has(args, `"asked_by":"shop"`).lacks("cursor")

	for range 2 {
		g.answer(call, "allow_once").is(200).has(`"state":"approved"`, `"by":"ann"`)
		g.on(call, "start", object{"attempt": "winner"}).is(200).lacks("winner")
	}
	g.on(call, "start", object{"attempt": "loser"}).refused(409, codeNotAllowed).has(`"state":"running"`)
	g.answer(call, "deny").refused(409, codeSettled).has(`"decision":"allow_once"`)
	g.send(g.shop, "POST /v1/turns/end", object{"session": "chat", "turn": "m1"}).refused(409, codeBusy).has(string(call.ID))
	g.on(call, "finish", object{"attempt": "loser", "status": "failed"}).refused(409, codeNotHolder)
	for range 2 {
		g.on(call, "finish", `{"attempt":"winner","status":"succeeded","result":`+result+`}`).is(200)
	}
	g.send(g.shop, "POST /v1/calls", body).has(`"state":"done"`, result)
	g.send(g.shop, "POST /v1/turns", object{"session": "chat", "turn": "m1", "input": "other"}).refused(409, codeKeyReused)
	g.send(g.shop, "POST /v1/turns/end", object{"session": "chat", "turn": "m1"}).has(`"status":"completed"`)

	next := g.ask(`{}`, object{"turn": "m2"})
	earlier := decoded[requestDetail](g.send(g.ann, "GET /v1/requests/"+string(next.Request), nil)).Earlier
	if len(earlier) != 1 || earlier[0].ID != call.ID || earlier[0].State != negotiation.CallDone || earlier[0].Result != nil {
		t.Errorf("the earlier calls are %+v", earlier)
	}
}

func TestANullResultIsAResult(t *testing.T) {
	g := newGate(t)
	call := g.ask(`{}`, object{"ask": false})
	g.on(call, "start", object{"attempt": "a"}).is(200)
	g.on(call, "finish", object{"attempt": "a", "status": "succeeded", "result": nil}).has(`"result":null`)
}

func TestBadInputIsNamedAndChangesNothing(t *testing.T) {
	g := newGate(t)
	call := g.ask(`{}`, nil)
	before := g.records()
	ask := func(fields string) string { return `{"session":"chat","turn":"m1","tool":"other",` + fields + `}` }
	for body, cause := range map[string]string{
		``: "not valid JSON", `[]`: "must be a JSON object", `{} {}`: "not valid JSON", `null`: "args is missing", "\ufeff{}": "byte-order mark",
		ask(`"args":{},"by":"root"`):          `\"by\" is unknown`,
		ask(`"args":{},"Ask":false`):          `\"Ask\" is unknown`,
		ask(`"args":{},"tool":"again"`):       "duplicate",
		ask(`"args":{"a":1,"a":2}`):           "duplicate",
		ask(`"args":{},"key":"\ud800"`):       "surrogate",
		ask("\"args\":{},\"key\":\"\xff\""):   "UTF-8",
		ask(`"key":"k"`):                      "args is missing",
		ask(`"args":null`):                    "JSON object",
		ask(`"args":"{}"`):                    "JSON object",
		ask(`"args":{},"ask":"no"`):           "wrong type",
		ask(`"args":{},"expires_in":0`):       "expires_in is 0",
		ask(`"args":{},"use_within":1e-12`):   "use_within is",
		ask(`"args":{},"expires_in":2592001`): "must be from",
		ask(`"args":{},"expires_in":1e300`):   "must be from",
		ask(`"args":{},"wait":31`):            "wait is 31",
		ask(`"args":{},"wait":-1`):            "wait is -1",
		ask(`"args":{},"reopen":-1`):          "negative",
		ask(`"args":{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`): "nested",
	} {
		g.send(g.shop, "POST /v1/calls", body).refused(400, codeInvalid).has(cause)
	}
	g.on(call, "start", object{"attempt": "a", "lease": 0}).refused(400, codeInvalid)
	g.on(call, "start", object{"attempt": "a", "lease": 86401}).refused(400, codeInvalid)
	g.send(g.ann, "POST /v1/requests/"+string(call.Request)+"/answer", object{"decision": "deny", "by": "bob"}).refused(400, codeInvalid)
	g.send(g.ann, "POST /v1/calls/"+string(call.ID)+"/resolve", object{"resolution": "perhaps"}).refused(400, codeInvalid)
	g.send(g.shop, "POST /v1/turns/end", object{"session": "chat", "turn": "never"}).refused(404, codeNotFound)
	g.on(call, "start", object{}).refused(400, codeInvalid)
	g.on(call, "finish", object{"attempt": "a", "status": "fine"}).refused(400, codeInvalid)
	g.answer(call, "allow").refused(400, codeInvalid).has("not a choice")
	g.send(g.shop, "POST /v1/calls?wait=5", ask(`"args":{}`)).refused(400, codeInvalid)
	g.send(g.ann, "POST /v1/sessions/chat/lift", object{}).refused(400, codeInvalid)
	for _, query := range []string{
		"requests?state=nice", "requests?limit=0", "requests?limit=501", "requests?cursor=x", "requests?since=yesterday", "requests?tools=a",
		"requests?by=a&by=b", "requests?by=%zz", "calls?since=x", "calls?state=nice", "calls?state=in_doubt&cursor=x",
	} {
		g.send(g.ann, "GET /v1/"+query, nil).refused(400, codeInvalid)
	}

	g.send(g.shop, "POST /v1/calls", ask(`"args":{"a":"`+strings.Repeat("x", 256<<10)+`"}`)).refused(413, codeTooLarge)
	g.on(call, "finish", object{"attempt": "a", "status": "failed", "result": strings.Repeat("x", 1<<20)}).refused(413, codeTooLarge)
	g.send(g.shop, "POST /v1/turns", strings.Repeat(" ", maxBody+1)).refused(413, codeTooLarge)
	g.send(g.shop, "POST /v1/calls", proposal(`{}`, object{"turn": "never"})).refused(404, codeNotFound)
	g.send(g.shop, "POST /v1/nothing", nil).refused(404, codeNotFound)
	g.send(g.shop, "GET /v1/turns", nil).refused(405, codeInvalid)
	if after := g.records(); after != before {
		t.Errorf("errors wrote %d records", after-before)
	}
}

func TestATurnHasALimitOfPendingRequests(t *testing.T) {
	g := newGate(t)
	for i := range 32 {
		g.ask(`{}`, object{"key": fmt.Sprint(i)})
	}
	g.send(g.shop, "POST /v1/calls", proposal(`{}`, nil)).refused(429, codeLimit)
}

func TestACallMayReachEachLimit(t *testing.T) {
	g := newGate(t)
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	sized := func(size int) string { return `{"a":"` + strings.Repeat("x", size-len(`{"a":""}`)) + `"}` }
	for args, result := range map[string]string{nested(64): nested(64), sized(256 << 10): sized(1 << 20)} {
		call := g.ask(args, object{"expires_in": 30 * 86400, "use_within": 30 * 86400})
		g.answer(call, "allow_once").is(200).has(args)
		g.on(call, "start", object{"attempt": "a", "lease": 86400}).is(200)
		g.on(call, "finish", `{"attempt":"a","status":"failed","result":`+nested(65)+`}`).refused(400, codeInvalid)
		g.on(call, "finish", `{"attempt":"a","status":"failed","result":`+result+`}`).is(200).has(result)
	}
}

func TestAPageHasFiftyRequestsUnlessMoreAreAskedFor(t *testing.T) {
	g := newGate(t)
	for i := range 51 {
		g.ask(`{}`, object{"session": fmt.Sprint(i % 2), "key": fmt.Sprint(i)})
	}
	for query, want := range map[string]int{"": 50, "?limit=500": 51} {
		if page := decoded[requestPage](g.send(g.ann, "GET /v1/requests"+query, nil)); len(page.Requests) != want || (page.Cursor == "") != (want == 51) {
			t.Errorf("%q lists %d requests, with the cursor %q", query, len(page.Requests), page.Cursor)
		}
	}
}

func TestAnUncertainCommitIsSafeToSendAgain(t *testing.T) {
	g := newGate(t)
	again := func(token, route string, body object) response {
		t.Helper()
		g.store.unsure.Store(true)
		g.send(token, route, body).refused(503, codeUnavailable)
		before := g.records()
		reply := g.send(token, route, body).is(200)
		if g.records() != before {
			t.Errorf("%s was recorded twice", route)
		}
		return reply
	}
	turn := object{"session": "chat", "turn": "m1"}
	again(g.shop, "POST /v1/turns", turn)
	call := decoded[lineage.Call](again(g.shop, "POST /v1/calls", proposal(`{}`, nil)))
	again(g.ann, "POST /v1/requests/"+string(call.Request)+"/answer", object{"decision": "allow_once"})
	again(g.shop, "POST /v1/calls/"+string(call.ID)+"/start", object{"attempt": "a"})
	again(g.shop, "POST /v1/calls/"+string(call.ID)+"/finish", object{"attempt": "a", "status": "succeeded"})
	again(g.shop, "POST /v1/turns/end", turn).has(`"status":"completed"`)
}

func TestASalvagedSessionIsGone(t *testing.T) {
	g := newGate(t)
	g.send(g.shop, "POST /v1/turns", object{"session": "chat", "turn": "m1"}).is(200)
	head, err := g.store.Head(t.Context(), "chat")
	g.must(err)
	state, err := lineage.Restore(requestlog.Codec{}, head.Checkpoint, g.store.Newest(t.Context(), "chat", head.Checkpoint.Seq))
	g.must(err)
	_, _, frame, err := state.Extend(requestlog.Codec{}, &record.Retired{Why: record.Salvaged}, time.Now())
	g.must(err)
	g.must(g.store.Append(t.Context(), frame))

	g.send(g.shop, "POST /v1/turns", object{"session": "chat", "turn": "m2"}).refused(410, codeGone)
	g.send(g.shop, "POST /v1/turns", object{"session": "chat", "turn": "m1"}).refused(410, codeGone)
	g.send(g.shop, "POST /v1/calls", proposal(`{}`, nil)).refused(410, codeGone)
	g.send(g.ann, "GET /v1/sessions/chat", nil).refused(410, codeGone)
}

func TestListsHavePagesAndFilters(t *testing.T) {
	g := newGate(t)
	var calls []lineage.Call
	for i := range 5 {
		calls = append(calls, g.ask(`{}`, object{"session": fmt.Sprint("chat", i%2), "tool": fmt.Sprint("tool", i)}))
		g.advance(time.Minute)
	}
	g.answer(calls[1], "deny_call").is(200)
	g.doubt(calls[0], calls[2], calls[3])
	middle := url.QueryEscape(g.report(calls[2]).Time.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano))
	for query, want := range map[string]string{
		"": "43210", "state=pending": "4", "state=denied": "1", "state=in_doubt": "320", "by=ann": "3210", "by=bob": "",
		"tool=tool3": "3", "session=chat1": "31", "since=" + middle: "432", "until=" + middle: "10", "since=2000-01-01": "43210",
	} {
		got := ""
		for cursor, more := requestlog.RequestID(""), true; more; more = cursor != "" {
			page := decoded[requestPage](g.send(g.ann, "GET /v1/requests?limit=2&"+query+"&cursor="+string(cursor), nil).has(`"requests":[`))
			for _, r := range page.Requests {
				got += strings.TrimPrefix(r.Tool, "tool")
			}
			cursor = page.Cursor
		}
		if got != want {
			t.Errorf("?%s lists %q, want %q", query, got, want)
		}
	}

	// A cursor outlives the call that it came from.
	first := decoded[callPage](g.send(g.ann, "GET /v1/calls?state=in_doubt&limit=1", nil))
	resolve := "POST /v1/calls/" + string(first.Calls[0].ID) + "/resolve"
	g.send(g.ann, resolve, object{"resolution": "happened"}).has(`"state":"done"`, `"by":"ann"`)
	g.send(g.ann, resolve, object{"resolution": "not_happened"}).refused(409, codeSettled).has(`"state":"done"`)
	if rest := decoded[callPage](g.send(g.ann, "GET /v1/calls?state=in_doubt&limit=2&cursor="+first.Cursor, nil)); len(rest.Calls) != 2 || rest.Cursor != "" {
		t.Errorf("the last page is %+v", rest)
	}
	g.send(g.shop, "POST /v1/turns/end", object{"session": "chat0", "turn": "m1"}).refused(409, codeInDoubt)
}

func TestLiftingAToolLeavesTheDenial(t *testing.T) {
	g := newGate(t, func(_ *Config, c *engine.Config) {
		c.Policy.Rules.Deny.Actions = []negotiation.Action{negotiation.ToolAction("drop")}
	})
	const name = "a/../b c?%é"
	path := "/v1/sessions/" + url.PathEscape(name)
	g.answer(g.ask(`{}`, object{"session": name}), "deny_session").is(200)
	if s := decoded[standing](g.send(g.ann, "GET "+path, nil)); s.Session != name || !slices.Contains(s.DeniedTools, "refund") {
		t.Errorf("the session is %+v", s)
	}
	g.send(g.ann, "POST "+path+"/lift", object{"tool": "refund"}).has(`"denied":true`, `"denied_tools":["drop"]`)
	g.send(g.ann, "POST "+path+"/lift", object{"tool": "drop"}).has(`"denied_tools":["drop"]`)
	if call := g.ask(`{}`, object{"session": name, "turn": "m2"}); call.State != negotiation.CallPending {
		t.Errorf("after the lift the call is %s", call.State)
	}
	g.send(g.ann, "GET /v1/sessions/none", nil).refused(404, codeNotFound)
}

func TestASessionMayBeNamedLikeAPath(t *testing.T) {
	g := newGate(t)
	for name, encoded := range map[string]string{"/": "%2F", "//": "%2f%2F", ".": "%2E", "..": "%2E%2E", "/lift": "%2Flift", "%2F": "%252F"} {
		g.answer(g.ask(`{}`, object{"session": name}), "deny_session").is(200)
		path, named := "/v1/sessions/"+encoded, fmt.Sprintf(`"session":%q`, name)
		g.send(g.ann, "GET "+path, nil).is(200).has(named, `"denied_tools":["refund"]`)
		g.send(g.shop, "POST "+path+"/lift", object{"tool": "refund"}).refused(403, codeWrongRole)
		g.send(g.ann, "POST "+path+"/lift", object{"tool": "refund"}).is(200).has(named, `"denied_tools":[]`)
	}
	g.send(g.ann, "GET /v1/sessions/", nil).refused(404, codeNotFound)
}

// suspended leaves a turn that runs in segments waiting for the network.
func (g *gate) suspended() lineage.Call {
	seg, err := g.engine.Begin(g.Context(), engine.Turn{Session: "coder", NoWorkspace: true, Input: "Update the packages."})
	g.must(err)
	_, _ = seg.Ask(g.Context(), negotiation.Question{Expansion: negotiation.Expansion{Network: true}, Justification: "to fetch them"}, engine.Suspend())
	result, err := seg.End(g.Context(), negotiation.Suspended, "")
	g.must(err)
	return lineage.Call{Request: result.Pending.ID}
}

func TestRequestsOfSegmentsAreListedAndAnswered(t *testing.T) {
	g := newGate(t)
	asked := g.suspended()
	g.send(g.ann, "GET /v1/requests/"+string(asked.Request), nil).has(`"expansion":{"network":true}`, `"justification":"to fetch them"`, `"earlier":[]`)
	g.browse(g.ann, "GET /", nil).has("Every host", "to fetch them", `value="allow_turn"`).lacks(`name="id" value="` + string(asked.Request) + `" autocomplete`)
	g.send(g.shop, "POST /v1/turns", object{"session": "coder", "turn": "m1"}).refused(409, codeBusy)
	g.answer(asked, "deny_call").refused(400, codeInvalid)
	g.answer(asked, "allow_turn").has(`"state":"approved"`)
	g.browse(g.ann, "GET /session?id=coder", nil).is(200).has("Update the packages.", "By ann, for this turn.")
}

func TestAFaultOfTheLogIsNeverANoOrAnEmptyList(t *testing.T) {
	g := newGate(t)
	sound, broken := g.ask(`{}`, nil), g.ask(`{}`, object{"session": "broken"})
	g.request("GET /healthz", "").is(200)

	g.store.away.Store(true)
	g.request("GET /healthz", "").refused(503, codeUnavailable)
	g.send(g.shop, "POST /v1/calls", proposal(`{}`, nil)).refused(503, codeUnavailable).lacks("db.internal")
	g.send(g.ann, "GET /v1/requests", nil).refused(503, codeUnavailable)
	g.answer(sound, "deny").refused(503, codeUnavailable)
	form := url.Values{"id": {string(sound.Request)}, "decision": {"deny"}, "reason": {"Typed with care"}}
	g.browse(g.ann, "POST /answer", form).is(503).has("Typed with care", "Send it again", `action="./answer"`)
	if n := strings.Count(g.warned(), "db.internal"); n == 0 || n > 2 {
		t.Errorf("the operator was told %d times:\n%s", n, g.warned())
	}
	g.store.away.Store(false)

	g.store.damaged.Store(broken.Session)
	g.answer(broken, "allow_once").refused(500, codeDamaged)
	g.send(g.ann, "GET /v1/requests", nil).refused(500, codeDamaged).has(`"partial":{"requests":[{"request":"` + string(sound.Request))
	g.browse(g.ann, "GET /", nil).is(200).has("may be incomplete", string(sound.Request))
	g.browse(g.ann, "GET /history.csv", nil).is(500)
	g.answer(sound, "deny").is(200)
}

func TestALogThatTakesNoWritesIsUnhealthy(t *testing.T) {
	g := newGate(t)
	path := g.store.Path()
	if err := os.Rename(path, path+".moved"); err != nil {
		t.Skipf("this system cannot move an open file: %v", err)
	}
	g.request("GET /healthz", "").refused(503, codeUnavailable)
	g.must(os.Rename(path+".moved", path))
	g.request("GET /healthz", "").is(200)
}

func TestACursorHasOneSpelling(t *testing.T) {
	g := newGate(t)
	id := string(g.ask(`{}`, nil).Request)
	g.send(g.ann, "GET /v1/requests?cursor="+id, nil).is(200).lacks(id)
	for _, other := range []string{"urn:uuid:" + id, strings.ReplaceAll(id, "-", ""), "FF" + id[2:]} {
		g.send(g.ann, "GET /v1/requests?cursor="+other, nil).refused(400, codeInvalid)
	}
}

func TestTheSweepRecordsAnExpiry(t *testing.T) {
	g := newGate(t)
	call := g.ask(`{}`, object{"expires_in": 600.5})
	g.send(g.ann, "GET /metrics", nil).has("turnstate_requests_pending 1\n", `turnstate_request_outcomes_total{outcome="closed"} 0`)
	g.advance(time.Hour)
	g.eventually("the closure is stored", func() bool {
		return strings.Contains(g.send(g.ann, "GET /metrics", nil).text, `turnstate_request_outcomes_total{outcome="closed"} 1`)
	})
	g.answer(call, "allow_once").refused(409, codeSettled).has(`"closure":"timed_out"`)
}

func TestMetrics(t *testing.T) {
	g := newGate(t)
	g.ask(`{}`, object{"session": "waiting"})
	g.doubt(g.ask(`{}`, nil))
	g.send(g.ann, "GET /metrics", nil).is(http.StatusOK).has(
		"turnstate_log_readable 1\n", "turnstate_requests_pending 1\n", "turnstate_calls_in_doubt 1\n",
		`turnstate_request_outcomes_total{outcome="approved"} 1`, "turnstate_commit_duration_seconds_count 6\n",
		`turnstate_http_request_duration_seconds_count{code="200",route="POST /v1/calls/{call}/start"} 1`,
	).lacks("turnstate_oldest_pending_request_age_seconds 0\n", "refund")
}

func TestAnErrorSaysWhetherTheModelCanCorrectIt(t *testing.T) {
	const field = `"field":"args"`
	g := newGate(t)
	call := g.ask(`{}`, nil)
	for _, args := range []string{`[]`, `{"a":1,"a":2}`, `{"a":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`} {
		g.send(g.shop, "POST /v1/calls", proposal(args, nil)).refused(400, codeInvalid).has(field)
	}
	g.send(g.shop, "POST /v1/calls", proposal(`{"pin":"••••"}`, object{"secrets": []string{"pin"}})).refused(400, codeInvalid).has(field)
	g.send(g.shop, "POST /v1/calls", proposal(`{"a":"`+strings.Repeat("x", 256<<10)+`"}`, nil)).refused(413, codeTooLarge).has(field)

	g.send(g.shop, "POST /v1/calls", proposal(`{}`, object{"reopen": -1})).refused(400, codeInvalid).lacks(field)
	g.send(g.shop, "POST /v1/calls", `{"args":{},"args":{}}`).refused(400, codeInvalid).lacks(field)
	g.send(g.ann, "POST /v1/requests/"+string(call.Request)+"/answer", object{"decision": "deny_call", "instead": []int{}}).lacks(field)
}
