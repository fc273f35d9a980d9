apiVersion: v2
name: topic-operator
description: Stands in for a real operator. It makes each Topic ready, and cleans up after one that is deleted.
version: 0.1.0
