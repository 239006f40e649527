// The fields of the HTTP API that the console reads. The Go types in
// protocol/admin/api are the authority. No browser loads this file.

/** @typedef {Record<string, unknown>} Table */

/**
 * @template Item
 * @typedef {{items: Item[], filtered_count: number, total_count: number, page_count: number}} Page
 */

/**
 * @typedef {object} Depth
 * @property {number} messages
 * @property {number} messages_ready
 * @property {number} messages_unacknowledged
 * @property {number} messages_delayed
 * @property {number} messages_stuck
 */

/** @typedef {"publish" | "deliver_get" | "ack" | "redeliver"} Counter */
/** @typedef {Record<Counter, number> & Record<`${Counter}_details`, {rate: number}> & {dropped: Record<string, number>}} Stats */

/**
 * @typedef {object} Overview
 * @property {string} product_version
 * @property {string} node
 * @property {number} uptime
 * @property {string} alarm
 * @property {{connections: number, consumers: number, queues: number}} object_totals
 * @property {Depth} queue_totals
 * @property {Stats} message_stats
 * @property {{protocol: string, ip_address: string, port: number}[]} listeners
 * @property {{name: string}[]} exchange_types
 */

/** @typedef {{mem_used: number, mem_limit: number, disk_used: number, disk_free: number}} BrokerNode */

/** @typedef {{name: string, role: "leader" | "follower" | "learner" | "invited", lag: number, address: string, reachable: boolean}} ClusterNode */

/** @typedef {{vhost: string, name: string}} Named */

/**
 * @typedef {object} StreamReader
 * @property {string} name
 * @property {number} next_offset
 * @property {number} lag
 * @property {number} unacked
 * @property {number} consumers
 */

/**
 * @typedef {object} QueueFields
 * @property {"classic" | "quorum" | "stream"} type
 * @property {{first_offset: number, next_offset: number, readers: StreamReader[]}} [stream]
 * @property {boolean} durable
 * @property {boolean} auto_delete
 * @property {boolean} exclusive
 * @property {boolean} is_error_queue
 * @property {number} consumers
 * @property {number} oldest_message_age
 * @property {number} messages_retrying
 * @property {number} failures_since_ack
 * @property {number} message_bytes_ready
 * @property {string} [policy]
 * @property {string} [error_queue]
 * @property {Table} arguments
 * @property {Table} effective_policy_definition
 * @property {Stats} message_stats
 * @property {Table} [effective_settings]
 * @property {Consumer[]} [consumer_details]
 */

/** @typedef {Named & Depth & QueueFields} Queue */

/**
 * @typedef {object} Consumer
 * @property {string} consumer_tag
 * @property {Named} queue
 * @property {{name: string, connection_name: string, client_name?: string, user: string}} channel_details
 * @property {boolean} ack_required
 * @property {boolean} exclusive
 * @property {boolean} active
 * @property {number} prefetch_count
 * @property {number} messages_unacknowledged
 * @property {string} selector
 */

/**
 * @typedef {object} Message
 * @property {string} id
 * @property {string} cairn_id
 * @property {string} copy_id
 * @property {string} routing_key
 * @property {number} accepted_at
 * @property {"ready" | "unacked" | "delayed" | "stuck"} state
 * @property {number} [due_at]
 * @property {{cron?: string, period?: number, repeats_left: number}} [schedule]
 * @property {number} delivery_count
 * @property {string} [failed_in]
 * @property {string} [error]
 * @property {Table & {JMSTimestamp: number, JMSExpiration: number}} jms
 * @property {Table} properties
 * @property {Table} headers
 * @property {string} payload
 * @property {"string" | "base64"} payload_encoding
 * @property {number} payload_bytes
 * @property {boolean} [truncated]
 */

/** @typedef {{messages: Message[], next?: string, stream?: boolean}} Messages */

/** @typedef {Named & {type: string, durable: boolean, auto_delete: boolean, internal: boolean, arguments: Table, policy?: string, alternate_exchange?: string}} Exchange */

/**
 * @typedef {object} Binding
 * @property {string} vhost
 * @property {string} source
 * @property {string} destination
 * @property {"queue" | "exchange"} destination_type
 * @property {string} routing_key
 * @property {Table} arguments
 * @property {string} properties_key
 */

/**
 * @typedef {object} Connection
 * @property {string} name
 * @property {string} [user_provided_name]
 * @property {string} [client_id]
 * @property {string} [container_id]
 * @property {string} vhost
 * @property {string} user
 * @property {string} protocol
 * @property {string} state
 * @property {boolean} ssl
 * @property {number} connected_at
 * @property {number} channels
 * @property {number} recv_oct
 * @property {number} send_oct
 * @property {{rate: number}} recv_oct_details
 * @property {{rate: number}} send_oct_details
 * @property {number} messages_unacknowledged
 * @property {number} timeout
 * @property {Table} client_properties
 */

/** @typedef {{url?: string, vhost?: string, destination: string, "keep-key"?: boolean}} BridgeEnd */

/**
 * @typedef {object} Bridge
 * @property {string} name
 * @property {"running" | "stopped" | "reconnecting" | "failed"} state
 * @property {string} qos
 * @property {string} requested_qos
 * @property {string} [degraded]
 * @property {string} [warning]
 * @property {string} [subscription]
 * @property {number} [backlog]
 * @property {number} forwarded
 * @property {string} [error]
 * @property {BridgeEnd} source
 * @property {BridgeEnd} target
 * @property {string} [selector]
 * @property {string} [notes]
 * @property {boolean} configured
 * @property {boolean} started
 * @property {Table & {source?: Table, target?: Table}} [definition]
 */

/** @typedef {{xid: string, vhost: string, user: string, age: number, sends: number, acks: number}} Prepared */
/** @typedef {Named & {pattern: string, "apply-to": string, priority: number, definition: Table, configured?: boolean, author?: string}} Policy */
/** @typedef {{name: string, tags: string[], has_password: boolean, loopback_only: boolean, configured: boolean}} User */
/** @typedef {{user: string, vhost: string, configure: string, write: string, read: string, configured?: boolean}} Permission */

/** @typedef {{vhost: string, configure: boolean, write: boolean, read: boolean, configure_all: boolean}} Rights */
/** @typedef {{kind: "lose" | "move" | "stay" | "ignore" | "change", messages: number, text: string}} Effect */
/** @typedef {{effects: Effect[], messages?: {sent: boolean, queue: string, id: string, will: string}[]}} Preview */
/** @typedef {{errors: {error: string, messages: number}[], examined: number, partial: boolean}} Failures */

/**
 * @typedef {Named & Depth & {client_id: string, queue: string, exchange: string, topics: string[], selector: string,
 *   consumers: number, oldest_message_age: number}} Subscription
 */

/**
 * @typedef {Depth & {name: string, description: string, default_queue_type: string, tracing: boolean,
 *   protected_from_deletion: boolean, usage: Record<"connections" | "queues" | "bytes", number>}} Vhost
 */

/**
 * @typedef {Record<"id" | "at" | "last_at" | "times" | "count", number> & {unfinished?: boolean} &
 *   Record<"action" | "user" | "from" | "protocol" | "vhost" | "name" | "detail", string>} AuditEntry
 */

/**
 * @typedef {{message_id: string, at: number, delivery?: number, due_at?: number,
 *   event: "accepted" | "routed" | "delivered" | "failed" | "released" | "moved" | "acked" | "dropped"} &
 *   Partial<Record<"queue" | "to" | "user" | "connection" | "consumer" | "bridge" | "exchange" | "routing_key" | "reason" | "error", string>>} TraceEvent
 */

export {};
