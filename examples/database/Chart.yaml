apiVersion: v2
name: database
description: PostgreSQL as public charts ship it, with a volume template, a generated password and a migration hook
version: 1.0.0
appVersion: "15"
