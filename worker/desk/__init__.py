"""The moderators' desk: review items come from Kafka, and decisions go back.

`intake` files items and `queue` deals them to moderators. `decisions` records what they decide and
puts the messages about it in the `outbox`, in one transaction. `topics` and `webhooks` deliver
those. Functions take a connection and the time, and leave the transaction to their caller.
"""
