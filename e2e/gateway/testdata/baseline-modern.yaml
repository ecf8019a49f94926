# All 37 scenarios pass. This check only warns: the fixture announces a change and
# lists the same tools as before, and hubd announces only lists that differ.
server:
  - server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription
