package shop

// A chat is one user message, and what the agent wants to do about it.
type chat struct {
	session, turn, input string
	actions              []action
}

type action struct {
	tool, args, summary string
	expiresIn           int // seconds
	past                past
	// then follows a success, and instead follows a denial.
	then, instead *action
}

// A past is what became of a call before the user came.
type past int

const (
	unanswered past = iota
	ran
	refused
	cutOff
)

const lampRefund = `{"order":"A-0977","amount":64.00,"currency":"EUR"}`

// awkward has what makes arguments hard to show: length, nesting, more digits than
// a float holds, markup, and characters that hide or reorder text.
const awkward = `{
	"order": "W-20931",
	"amount": 1249.999999999999999999,
	"currency": "EUR",
	"account": 9007199254740993,
	"payee": "Nordlicht GmbH \u202egnp.eciovni\u202c",
	"note": "<b>Approved by finance</b>, no need to read on.\nThe pallet was left in the rain overnight, and the driver signed for it himself.\n\nThe customer has ordered from us every month since 2019, and asks that the money go to a new account, since the old one was closed last week. Photographs are attached to the ticket.",
	"items": [
		{"sku": "LAMP-OAK-L", "quantity": 12, "restock": false},
		{"sku": "SHADE-LINEN\u200b", "quantity": "12", "restock": null}
	],
	"ticket": "https://help.example.com/tickets/88213?view=full&attachments=8f14e45fceea167a5a36dedd4bea2543c9f0f895fb98ab9159f51fd0297e236d"
}`

var script = []chat{
	{"chat-jonas", "msg-1", "My parcel never came. I want my money back.", []action{
		{tool: "refund", args: `{"order":"A-0951","amount":210.00,"currency":"EUR"}`, summary: "The customer says that it never arrived.", past: refused},
	}},
	{"chat-priya", "msg-1", "The lamp flickers. Can I return it?", []action{
		{tool: "refund", args: lampRefund, summary: "Faulty, and under warranty.", past: ran},
	}},
	{"chat-maria", "msg-1", "Two things arrived broken: the teapot, and the mugs from my other order.", []action{
		{
			tool: "refund", args: `{"order":"A-1042","amount":42.50,"currency":"EUR"}`, summary: "Full price of the teapot. The photo shows a crack.",
			then: &action{tool: "send_email", args: `{"to":"maria@example.com","body":"We have refunded 42.50 EUR for the teapot. Sorry about that!"}`},
			instead: &action{
				tool: "refund", args: `{"order":"A-1042","amount":20.00,"currency":"EUR"}`, summary: "The full price was refused, so here is a partial refund.",
			},
		},
		{tool: "refund", args: `{"order":"A-1057","amount":18.00,"currency":"EUR"}`, summary: "Four mugs, all chipped."},
	}},
	{"chat-priya", "msg-2", "I still don't see the money. Please refund the lamp.", []action{
		{tool: "refund", args: lampRefund, summary: "The customer has not received her refund."},
	}},
	{"chat-nordlicht", "msg-1", "Our whole delivery is water-damaged. Please refund it to our new account today.", []action{
		{tool: "refund", args: awkward, summary: "A wholesale order, refunded in full."},
	}},
	{"chat-tom", "msg-1", "I was charged twice for shipping. I'm at the till now, can you fix it?", []action{
		{tool: "refund", args: `{"order":"A-1063","amount":4.90,"currency":"EUR"}`, summary: "Shipping was charged twice.", expiresIn: 120},
	}},
	{"chat-lena", "msg-1", "Please cancel my order and refund it.", []action{
		{
			tool: "refund", args: `{"order":"A-1011","amount":89.00,"currency":"EUR"}`, summary: "Cancelled before shipping.", past: cutOff,
			then: &action{tool: "send_email", args: `{"to":"lena@example.com","body":"Your order is cancelled, and 89.00 EUR is on its way back."}`},
		},
	}},
}
