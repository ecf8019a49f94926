// Package keys holds the console's one table of actions. Dispatch, the footer,
// the help, the palette and docs/keys.md all come from it.
package keys

// Action names something that the console does. The palette and a key file use the name.
type Action string

// The actions. The table says what each does.
const (
	Approve  Action = "approve"
	Reject   Action = "reject"
	Replan   Action = "plan-again"
	Cancel   Action = "cancel"
	Output   Action = "output"
	Apply    Action = "apply"
	Discard  Action = "discard"
	Check    Action = "check"
	Waiting  Action = "next-request"
	Follow   Action = "follow"
	Result   Action = "result"
	Trace    Action = "trace"
	Verify   Action = "verify"
	Freeze   Action = "freeze"
	Block    Action = "block"
	Accept   Action = "accept"
	Explain  Action = "explain"
	Notify   Action = "notify-test"
	Up       Action = "up"
	Down     Action = "down"
	Top      Action = "top"
	Bottom   Action = "bottom"
	PageUp   Action = "page-up"
	PageDown Action = "page-down"
	HalfUp   Action = "half-page-up"
	HalfDown Action = "half-page-down"
	Pane     Action = "switch-pane"
	Open     Action = "full-screen"
	Back     Action = "back"

	ScrollUp   Action = "scroll-up"
	ScrollDown Action = "scroll-down"
	Find       Action = "find"
	Next       Action = "next"
	Previous   Action = "previous"
	Fold       Action = "fold"
	FoldAll    Action = "fold-all"
	Split      Action = "side-by-side"
	Copy       Action = "copy"
	CopyID     Action = "copy-id"
	Pager      Action = "pager"

	Approvals    Action = "approvals"
	Calls        Action = "calls"
	Traces       Action = "traces"
	Plans        Action = "plans"
	Hub          Action = "hub"
	Audit        Action = "audit"
	NextView     Action = "next-view"
	PreviousView Action = "previous-view"
	Help         Action = "help"
	Palette      Action = "palette"
	Away         Action = "away"
	Theme        Action = "theme"
	Mouse        Action = "mouse"
	Redraw       Action = "redraw"
	Quit         Action = "quit"
)

// Binding is one row of the table.
type Binding struct {
	Action Action
	Keys   []string
	Help   string
	// Views are those in which it works, named by the actions that open them. None means all.
	Views []Action
	// Decides is set for what changes the hub: a viewer or an offline console cannot do it.
	Decides bool
}

// Group is a section of the table.
type Group struct {
	Title    string
	Bindings []Binding
}

// Defaults returns the table with its default keys.
func Defaults() Table {
	type keys = []string
	type views = []Action
	return Table{
		{"Requests and plans", []Binding{
			{Approve, keys{"a"}, "Approve the request, or answer the question; then y confirms", views{Approvals}, true},
			{Reject, keys{"r"}, "Reject the request, with a reason for the agent", views{Approvals}, true},
			{Replan, keys{"p"}, "Plan an expired or stale request again", views{Approvals, Plans}, true},
			{Cancel, keys{"x"}, "Withdraw the job, or stop it if it runs", views{Approvals, Plans}, true},
			{Output, keys{"O"}, "Show the run's output", views{Approvals, Plans}, false},
			{Apply, keys{"a"}, "Ask to apply the plan, and review that request", views{Plans}, true},
			{Discard, keys{"d"}, "Discard the plan", views{Plans}, true},
			{Check, keys{"c"}, "Start a check of a playbook", nil, true},
			{Waiting, keys{"w"}, "Go to the next waiting request", nil, false},
		}},
		{"Journal and hub", []Binding{
			{Follow, keys{"f"}, "Pause, or follow new events", views{Calls, Traces, Audit}, false},
			{Result, keys{"R"}, "Show all of a result that was cut", views{Calls}, false},
			{Trace, keys{"t"}, "Show the trace of the call or request", views{Approvals, Calls, Plans, Audit}, false},
			{Verify, keys{"v"}, "Verify the journal's chains", views{Audit}, false},
			{Freeze, keys{"F"}, "Freeze all writes, or lift the freeze", nil, true},
			{Block, keys{"b"}, "Block the client, or unblock it", views{Hub}, true},
			{Accept, keys{"a"}, "Accept the tool's changed definition", views{Hub}, true},
			{Explain, keys{"e"}, "Explain why the client's call would pass or not", views{Hub}, false},
			{Notify, nil, "Send a test notification", nil, true},
		}},
		{"Moving", []Binding{
			{Action: Up, Keys: keys{"k", "up"}, Help: "Move up; in a live list this pauses it"},
			{Action: Down, Keys: keys{"j", "down"}, Help: "Move down"},
			{Action: Top, Keys: keys{"g", "home"}, Help: "Go to the top"},
			{Action: Bottom, Keys: keys{"G", "end"}, Help: "Go to the bottom; a live list follows again"},
			{Action: PageUp, Keys: keys{"pgup", "ctrl+b"}, Help: "Move a page up"},
			{Action: PageDown, Keys: keys{"pgdown", "ctrl+f"}, Help: "Move a page down"},
			{Action: HalfUp, Keys: keys{"ctrl+u"}, Help: "Move half a page up"},
			{Action: HalfDown, Keys: keys{"ctrl+d"}, Help: "Move half a page down"},
			{Action: Pane, Keys: keys{"tab"}, Help: "Switch between the list and the detail"},
			{Action: Open, Keys: keys{"enter"}, Help: "Show the detail on the full screen"},
			{Action: Back, Keys: keys{"esc"}, Help: "Go back, or clear the search or filter"},
		}},
		{"Reading", []Binding{
			{Action: ScrollUp, Keys: keys{"K"}, Help: "Scroll the detail up, from either pane"},
			{Action: ScrollDown, Keys: keys{"J"}, Help: "Scroll the detail down, from either pane"},
			{Action: Find, Keys: keys{"/"}, Help: "Filter a live list, or search the detail"},
			{Action: Next, Keys: keys{"n"}, Help: "Jump to the next match or change"},
			{Action: Previous, Keys: keys{"N"}, Help: "Jump to the previous match or change"},
			{Action: Fold, Keys: keys{"space", "z"}, Help: "Fold or unfold the section at the cursor"},
			{Action: FoldAll, Keys: keys{"Z"}, Help: "Fold or unfold all sections"},
			{Action: Split, Keys: keys{"s"}, Help: "Switch between unified and side-by-side diffs"},
			{Action: Copy, Keys: keys{"y"}, Help: "Copy the detail to your clipboard"},
			{Action: CopyID, Keys: keys{"Y"}, Help: "Copy the selection's id"},
			{Action: Pager, Keys: keys{"o"}, Help: "Open the detail in $PAGER"},
		}},
		{"Views and console", []Binding{
			{Action: Approvals, Keys: keys{"1"}, Help: "Approvals: what waits for you, and recent decisions"},
			{Action: Calls, Keys: keys{"2"}, Help: "Calls: live, and the whole journal"},
			{Action: Traces, Keys: keys{"3"}, Help: "Traces: calls by trace or session, as a waterfall"},
			{Action: Plans, Keys: keys{"4"}, Help: "Plans: Ansible's plans and runs"},
			{Action: Hub, Keys: keys{"5"}, Help: "Hub: upstreams, clients, rules and held tools"},
			{Action: Audit, Keys: keys{"6"}, Help: "Audit: actions, decisions and refusals"},
			{Action: NextView, Keys: keys{"]"}, Help: "Go to the next view"},
			{Action: PreviousView, Keys: keys{"["}, Help: "Go to the previous view"},
			{Action: Help, Keys: keys{"?"}, Help: "Show the keys"},
			{Action: Palette, Keys: keys{":"}, Help: "Run an action by its name"},
			{Action: Away, Help: "Show what happened while you were away"},
			{Action: Theme, Help: "Try another theme"},
			{Action: Mouse, Help: "Turn the mouse on or off"},
			{Action: Redraw, Keys: keys{"ctrl+l"}, Help: "Draw the screen again"},
			{Action: Quit, Keys: keys{"q"}, Help: "Close the page, or quit; ctrl+c always quits"},
		}},
	}
}
