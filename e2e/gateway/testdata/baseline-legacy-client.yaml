# In each of these the server asks the client something in mid-call,
# which hubd relays only between two peers of 2026-07-28.
server:
  - tools-call-sampling
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
