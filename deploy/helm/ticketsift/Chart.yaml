apiVersion: v2
name: ticketsift
description: Turns support tickets into checked, typed Postgres rows
type: application
version: 0.1.0
appVersion: 0.1.0
# 1.30 can sleep in a preStop hook, where the image has no shell to do it.
kubeVersion: ">=1.30.0-0"
