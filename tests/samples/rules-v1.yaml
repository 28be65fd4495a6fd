format: 1
rules:
- name: The preview operator
  selector: team.test/preview
  owners:
  - resource: previews.team.test
    nameFrom: metadata.labels[team.test/preview]
