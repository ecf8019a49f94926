# Generated from the handlers by `go test ./internal/hub/admin -update`.
openapi: 3.1.0
info:
  title: hubd admin API
  version: "1"
security:
- operatorKey: []
- {}
paths:
  /v1/checks:
    post:
      description: Not for viewers.
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/CheckRequest"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Start a check
  /v1/events:
    get:
      parameters:
      - in: query
        name: filter
        schema:
          type: string
      - in: query
        name: before
        schema:
          type: string
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/EventPage"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: "One step of a search: oldest first with `after`, else newest first"
  /v1/explain:
    post:
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Question"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Explanation"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Why a call would pass, wait or be refused
  /v1/freeze:
    post:
      description: Not for viewers.
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Freeze"
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/Freeze"
                type: array
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Stop all writes, or block one client
  /v1/jobs:
    get:
      parameters:
      - in: query
        name: state
        schema:
          type: string
      - in: query
        name: before
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/Job"
                type: array
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: List jobs, newest first, with masked arguments
  /v1/jobs/{id}:
    get:
      parameters:
      - in: path
        name: id
        required: true
        schema:
          type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: One job; an operator sees its exact arguments until it ends
  /v1/jobs/{id}/approve:
    post:
      description: Not for viewers.
      parameters:
      - in: path
        name: id
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Decision"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Approve the request with that digest, or answer its question
  /v1/jobs/{id}/cancel:
    post:
      description: Not for viewers.
      parameters:
      - in: path
        name: id
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Decision"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Withdraw a job that has not started, or stop one that has
  /v1/jobs/{id}/output:
    get:
      parameters:
      - in: path
        name: id
        required: true
        schema:
          type: string
      - in: query
        name: from
        schema:
          type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Output"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: A run's live output, from a line on
  /v1/jobs/{id}/reject:
    post:
      description: Not for viewers.
      parameters:
      - in: path
        name: id
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Decision"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Reject a request; the reason reaches the agent
  /v1/jobs/{id}/replan:
    post:
      description: Not for viewers.
      parameters:
      - in: path
        name: id
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              type: object
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Check again for an expired or stale request; a new request follows
  /v1/journal/prune:
    post:
      description: Not for viewers.
      requestBody:
        content:
          application/json:
            schema:
              type: object
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/JournalStatus"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Apply the retention limits now
  /v1/journal/verify:
    post:
      requestBody:
        content:
          application/json:
            schema:
              type: object
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Verification"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Check both hash chains
  /v1/mask:
    post:
      description: Not for viewers.
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Text"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Text"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Mask a text as the hub would
  /v1/notifications/test:
    post:
      description: Not for viewers.
      requestBody:
        content:
          application/json:
            schema:
              type: object
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/OutputStatus"
                type: array
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Send a test message to each target
  /v1/pins:
    get:
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/Pin"
                type: array
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: The tool definitions that wait for an operator
  /v1/pins/accept:
    post:
      description: Not for viewers.
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Pin"
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/Pin"
                type: array
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Accept the waiting definition with that digest
  /v1/plans:
    get:
      parameters:
      - in: query
        name: before
        schema:
          type: string
      - in: query
        name: limit
        schema:
          type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/Plan"
                type: array
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: List plans without their bodies, newest first
  /v1/plans/{id}:
    get:
      parameters:
      - in: path
        name: id
        required: true
        schema:
          type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Plan"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: One plan with its diffs
  /v1/plans/{id}/apply:
    post:
      description: Not for viewers.
      parameters:
      - in: path
        name: id
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              type: object
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Job"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Make a request to apply a plan
  /v1/plans/{id}/discard:
    post:
      description: Not for viewers.
      parameters:
      - in: path
        name: id
        required: true
        schema:
          type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Decision"
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Plan"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: End a ready plan and the requests to apply it
  /v1/playbooks:
    get:
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  type: string
                type: array
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: List the playbooks that can be checked
  /v1/results/{id}:
    get:
      parameters:
      - in: path
        name: id
        required: true
        schema:
          type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Text"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: The whole, masked text of a result that was cut
  /v1/status:
    get:
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Status"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: The hub's health
  /v1/stream:
    get:
      parameters:
      - in: query
        name: after
        schema:
          type: string
      - in: query
        name: live
        schema:
          type: string
      - in: query
        name: brief
        schema:
          type: string
      responses:
        "101":
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/Frame"
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: "The event stream: a WebSocket whose text messages are frames"
  /v1/tools:
    get:
      parameters:
      - in: query
        name: client
        schema:
          type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/ClientTool"
                type: array
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: The tools that a client gets
  /v1/unfreeze:
    post:
      description: Not for viewers.
      requestBody:
        content:
          application/json:
            schema:
              $ref: "#/components/schemas/Freeze"
      responses:
        "200":
          content:
            application/json:
              schema:
                items:
                  $ref: "#/components/schemas/Freeze"
                type: array
          description: Done
        default:
          $ref: "#/components/responses/Problem"
      summary: Undo a freeze or a block
components:
  responses:
    Problem:
      content:
        application/problem+json:
          schema:
            $ref: "#/components/schemas/Problem"
      description: An error, as RFC 9457 describes
  schemas:
    Actual:
      properties:
        outcome:
          type: string
        recap:
          items:
            $ref: "#/components/schemas/Recap"
          type: array
        tasks:
          items:
            $ref: "#/components/schemas/ActualTask"
          type: array
      required:
      - outcome
      - recap
      type: object
    ActualTask:
      properties:
        hosts:
          items:
            type: string
          type: array
        message:
          type: string
        planned:
          type: string
        result:
          type: string
        task:
          type: string
      required:
      - task
      - hosts
      - planned
      - result
      type: object
    BlindSpot:
      properties:
        command:
          type: string
        hosts:
          items:
            type: string
          type: array
        kind:
          type: string
        module:
          type: string
        task:
          type: string
        text:
          type: string
      required:
      - kind
      - text
      - task
      - hosts
      type: object
    Budget:
      properties:
        bytes:
          type: integer
        calls:
          type: integer
        max_bytes:
          type: integer
        max_calls:
          type: integer
      required:
      - calls
      - bytes
      type: object
    Change:
      properties:
        diffs:
          items:
            $ref: "#/components/schemas/Diff"
          type: array
        handler:
          type: boolean
        hosts:
          items:
            type: string
          type: array
        module:
          type: string
        task:
          type: string
      required:
      - task
      - hosts
      type: object
    CheckRequest:
      properties:
        limit:
          type: string
        playbook:
          type: string
      required:
      - playbook
      type: object
    ClientStatus:
      properties:
        blocked:
          type: boolean
        budget:
          $ref: "#/components/schemas/Budget"
        looping:
          type: boolean
        name:
          type: string
        route:
          type: string
        traffic:
          $ref: "#/components/schemas/Traffic"
        trusted:
          type: boolean
      required:
      - route
      - name
      - traffic
      type: object
    ClientTool:
      properties:
        name:
          type: string
        upstream:
          type: string
        verdict:
          type: string
        write:
          type: boolean
      required:
      - name
      - upstream
      - write
      - verdict
      type: object
    Commit:
      properties:
        author:
          type: string
        hash:
          type: string
        subject:
          type: string
      required:
      - hash
      - subject
      - author
      type: object
    Comparison:
      properties:
        identical:
          type: boolean
        lines:
          items:
            type: string
          type: array
        plan:
          type: string
      required:
      - plan
      - identical
      type: object
    Decision:
      properties:
        answer:
          type: string
        digest:
          type: string
        reason:
          type: string
      required: []
      type: object
    Diff:
      properties:
        lines:
          items:
            type: string
          type: array
        note:
          type: string
        path:
          type: string
      required: []
      type: object
    Event:
      properties:
        arguments: {}
        arguments_cut:
          type: boolean
        chain:
          type: string
        client:
          type: string
        code:
          type: integer
        count:
          type: integer
        detail:
          type: string
        digest:
          type: string
        duration_us:
          type: integer
        expires:
          format: date-time
          type: string
        group:
          type: string
        job:
          type: string
        method:
          type: string
        operator:
          type: string
        outcome:
          type: string
        parent_span_id:
          type: string
        plan:
          type: string
        protocol:
          type: string
        reason:
          type: string
        remote:
          type: string
        request_id:
          type: string
        result:
          type: string
        result_id:
          type: string
        route:
          type: string
        seq:
          type: integer
        session:
          type: string
        size:
          type: integer
        span_id:
          type: string
        spans:
          items:
            $ref: "#/components/schemas/Span"
          type: array
        summary:
          type: string
        time:
          format: date-time
          type: string
        tool:
          type: string
        trace_id:
          type: string
        type:
          type: string
        upstream:
          type: string
        warnings:
          items:
            type: string
          type: array
        write:
          type: boolean
      required:
      - time
      - type
      type: object
    EventPage:
      properties:
        events:
          items:
            $ref: "#/components/schemas/Event"
          type: array
        more:
          type: boolean
        next:
          type: integer
        pruned:
          $ref: "#/components/schemas/Pruned"
      required:
      - events
      - next
      - more
      type: object
    Explanation:
      properties:
        reason:
          type: string
        steps:
          items:
            $ref: "#/components/schemas/Fact"
          type: array
        verdict:
          type: string
      required:
      - verdict
      - reason
      - steps
      type: object
    Fact:
      properties:
        label:
          type: string
        value:
          type: string
      required:
      - label
      - value
      type: object
    Frame:
      properties:
        events:
          items:
            $ref: "#/components/schemas/Event"
          type: array
        head:
          type: integer
        live:
          $ref: "#/components/schemas/Live"
        pruned:
          $ref: "#/components/schemas/Pruned"
      required:
      - head
      type: object
    Freeze:
      properties:
        client:
          type: string
        operator:
          type: string
        reason:
          type: string
        route:
          type: string
        since:
          format: date-time
          type: string
      required: []
      type: object
    HostProgress:
      properties:
        changed:
          type: integer
        failed:
          type: integer
        host:
          type: string
        ok:
          type: integer
        skipped:
          type: integer
        task:
          type: string
        unreachable:
          type: integer
      required:
      - host
      - ok
      - changed
      - failed
      - unreachable
      - skipped
      type: object
    Job:
      properties:
        agent_reason:
          type: string
        answer:
          type: string
        arguments: {}
        before:
          items:
            $ref: "#/components/schemas/Event"
          type: array
        client:
          type: string
        created:
          format: date-time
          type: string
        decided:
          format: date-time
          type: string
        detail:
          type: string
        digest:
          type: string
        ended:
          format: date-time
          type: string
        exact:
          type: boolean
        expires:
          format: date-time
          type: string
        forwarded: {}
        group:
          type: string
        id:
          type: string
        operator:
          type: string
        plan:
          type: string
        policy:
          type: string
        preview:
          $ref: "#/components/schemas/Preview"
        reason:
          type: string
        replaces:
          type: string
        result:
          type: string
        route:
          type: string
        seq:
          type: integer
        started:
          format: date-time
          type: string
        state:
          type: string
        tool:
          type: string
        trace_id:
          type: string
        upstream:
          type: string
      required:
      - id
      - seq
      - digest
      - state
      - client
      - route
      - tool
      - upstream
      - arguments
      - preview
      - created
      type: object
    JournalStatus:
      properties:
        anchor:
          type: string
        error:
          type: string
        head:
          type: integer
        pruned:
          $ref: "#/components/schemas/Pruned"
        store:
          type: string
        verified:
          $ref: "#/components/schemas/Verification"
      required:
      - store
      - head
      - anchor
      - pruned
      type: object
    Live:
      properties:
        calls:
          items:
            $ref: "#/components/schemas/Event"
          type: array
        journal_error:
          type: string
        runs:
          items:
            $ref: "#/components/schemas/Run"
          type: array
      required:
      - calls
      - runs
      type: object
    Operator:
      properties:
        name:
          type: string
        viewer:
          type: boolean
      required:
      - name
      type: object
    Output:
      properties:
        from:
          type: integer
        lines:
          items:
            type: string
          type: array
      required:
      - from
      - lines
      type: object
    OutputStatus:
      properties:
        last_error:
          type: string
        last_sent:
          format: date-time
          type: string
        name:
          type: string
        sent:
          type: integer
      required:
      - name
      - sent
      type: object
    Pin:
      properties:
        diff:
          items:
            type: string
          type: array
        digest:
          type: string
        reason:
          type: string
        since:
          format: date-time
          type: string
        tool:
          type: string
        upstream:
          type: string
      required:
      - upstream
      - tool
      - digest
      type: object
    Plan:
      properties:
        apply_job:
          type: string
        body:
          $ref: "#/components/schemas/PlanBody"
        changes:
          type: integer
        check_job:
          type: string
        client:
          type: string
        commit:
          $ref: "#/components/schemas/Commit"
        created:
          format: date-time
          type: string
        expires:
          format: date-time
          type: string
        hosts:
          items:
            type: string
          type: array
        id:
          type: string
        limit:
          type: string
        overtaken:
          type: boolean
        playbook:
          type: string
        reason:
          type: string
        route:
          type: string
        state:
          type: string
        unguarded:
          type: boolean
      required:
      - id
      - state
      - client
      - route
      - playbook
      - commit
      - created
      - expires
      - check_job
      - hosts
      - changes
      type: object
    PlanBody:
      properties:
        actual:
          $ref: "#/components/schemas/Actual"
        blind_spots:
          items:
            $ref: "#/components/schemas/BlindSpot"
          type: array
        changes:
          items:
            $ref: "#/components/schemas/Change"
          type: array
        previous:
          $ref: "#/components/schemas/Comparison"
        recap:
          items:
            $ref: "#/components/schemas/Recap"
          type: array
      required:
      - recap
      type: object
    Preview:
      properties:
        facts:
          items:
            $ref: "#/components/schemas/Fact"
          type: array
        options:
          items:
            type: string
          type: array
        question:
          type: string
        scope:
          type: string
        summary:
          type: string
        warnings:
          items:
            type: string
          type: array
      required:
      - summary
      type: object
    Problem:
      properties:
        detail:
          type: string
        status:
          type: integer
        title:
          type: string
        type:
          type: string
      required:
      - type
      - title
      - status
      - detail
      type: object
    Pruned:
      properties:
        actions:
          type: integer
        reads:
          type: integer
      required: []
      type: object
    Question:
      properties:
        arguments: {}
        client:
          type: string
        tool:
          type: string
      required:
      - client
      - tool
      type: object
    Recap:
      properties:
        changed:
          type: integer
        failed:
          type: integer
        host:
          type: string
        ok:
          type: integer
        skipped:
          type: integer
        unreachable:
          type: integer
      required:
      - host
      - ok
      - changed
      - failed
      - unreachable
      - skipped
      type: object
    Run:
      properties:
        hosts:
          items:
            $ref: "#/components/schemas/HostProgress"
          type: array
        job:
          type: string
        lines:
          type: integer
        status:
          type: string
      required:
      - job
      type: object
    Span:
      properties:
        duration_us:
          type: integer
        failed:
          type: boolean
        kind:
          type: string
        name:
          type: string
        offset_us:
          type: integer
      required:
      - kind
      - duration_us
      type: object
    Status:
      properties:
        clients:
          items:
            $ref: "#/components/schemas/ClientStatus"
          type: array
        config_error:
          type: string
        freezes:
          items:
            $ref: "#/components/schemas/Freeze"
          type: array
        held_tools:
          type: integer
        journal:
          $ref: "#/components/schemas/JournalStatus"
        name:
          type: string
        now:
          format: date-time
          type: string
        outputs:
          items:
            $ref: "#/components/schemas/OutputStatus"
          type: array
        pending:
          type: integer
        ready:
          type: boolean
        rules:
          items:
            type: string
          type: array
        started:
          format: date-time
          type: string
        traffic:
          $ref: "#/components/schemas/Traffic"
        upstreams:
          items:
            $ref: "#/components/schemas/UpstreamStatus"
          type: array
        version:
          type: string
        warnings:
          items:
            type: string
          type: array
        you:
          $ref: "#/components/schemas/Operator"
      required:
      - name
      - version
      - started
      - now
      - you
      - ready
      - pending
      - journal
      - traffic
      - upstreams
      - clients
      type: object
    Text:
      properties:
        text:
          type: string
      required:
      - text
      type: object
    Traffic:
      properties:
        bytes:
          type: integer
        calls:
          type: integer
        error_rate:
          type: number
        errors:
          type: integer
        history:
          items:
            type: integer
          type: array
        last_seen:
          format: date-time
          type: string
        p50_us:
          type: integer
        p99_us:
          type: integer
        rate:
          type: number
      required:
      - calls
      - errors
      - bytes
      - rate
      - error_rate
      - p50_us
      - p99_us
      - history
      type: object
    UpstreamStatus:
      properties:
        last_error:
          type: string
        masked:
          type: boolean
        name:
          type: string
        protocol:
          type: string
        since:
          format: date-time
          type: string
        tools:
          type: integer
        traffic:
          $ref: "#/components/schemas/Traffic"
        transport:
          type: string
        up:
          type: boolean
      required:
      - name
      - up
      - transport
      - tools
      - masked
      - traffic
      type: object
    Verification:
      properties:
        anchor:
          type: string
        events:
          type: integer
        head:
          type: integer
        ok:
          type: boolean
        problem:
          type: string
        time:
          format: date-time
          type: string
      required:
      - time
      - ok
      - events
      - head
      - anchor
      type: object
  securitySchemes:
    operatorKey:
      description: Not needed on the Unix socket.
      scheme: bearer
      type: http
