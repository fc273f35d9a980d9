manifest_plan:
  init:
    - {action: apply, file: first}
    - {action: apply, file: second, delay: 3}
