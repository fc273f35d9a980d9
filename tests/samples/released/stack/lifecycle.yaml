name: shop
releases:
  db: {path: ../app, values: [{greeting: first}]}
  web: {path: ../app, values: [{greeting: first}], needs: [db]}
