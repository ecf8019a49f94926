#!/bin/sh
# WANT_JSON
printf '%s' '{"changed": true, "diff": {"prepared": "+ installed tool\nplain remark"}}'
