apiVersion: v2
name: shop
description: Stands in for an application. It has a Topic, and is ready while it can query its database.
version: 0.1.0
