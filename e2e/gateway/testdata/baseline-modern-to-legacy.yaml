server:
  # Warnings. The first is explained in baseline-modern.yaml; the second has the cause below.
  - server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription
  - input-required-result-missing-input-response:sep-2322-missing-response-rerequests
  # The server asks the client for input, which hubd relays only between two peers of 2026-07-28.
  - input-required-result-basic-elicitation
  - input-required-result-basic-sampling
  - input-required-result-basic-list-roots
  - input-required-result-request-state
  - input-required-result-multiple-input-requests
  - input-required-result-multi-round
  - input-required-result-non-tool-request
  - input-required-result-result-type
  - input-required-result-tampered-state
  - input-required-result-capability-check
