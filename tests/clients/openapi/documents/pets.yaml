openapi: 3.0.3
info: {title: Pets, version: 1.0}
servers:
  - url: https://pets.invalid/v1
security:
  - token: []
paths:
  /pets:
    get:
      operationId: listPets
      summary: List the pets
      tags: [pets]
      parameters:
        - {name: kind, in: query, schema: {type: array, items: {type: string, enum: [cat, dog]}}}
        - {name: X-Page-Size, in: header, schema: {type: integer, minimum: 0, exclusiveMinimum: true}}
      responses:
        200:
          description: The pets
          content:
            application/json: {}
    post:
      operationId: addPet
      summary: Add a pet
      tags: [pets]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Pet"}
  /pets/{id}:
    parameters:
      - &id {name: id, in: path, required: true, schema: {type: string}}
    get:
      operationId: getPet
      tags: [pets]
    delete:
      operationId: deletePet
      tags: [pets]
  /pets/{id}/photo:
    put:
      operationId: setPhoto
      tags: [photos]
      parameters:
        - <<: *id
          description: The pet in the photo
      requestBody:
        content:
          multipart/form-data:
            schema:
              type: object
              properties:
                caption: {type: string}
                photo: {type: string, format: binary}
  /adoptions:
    post:
      operationId: adopt
      security:
        - key: []
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              properties:
                owner: {type: string}
                pets: {type: array, items: {type: integer}}
  /imports:
    post:
      operationId: importPets
      requestBody:
        content:
          application/json:
            schema: {$ref: "imports.yaml#/Import"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
    key: {type: apiKey, in: query, name: api_key}
  schemas:
    Pet:
      type: object
      required: [id, name]
      properties:
        id: {type: string, readOnly: true}
        name: {type: string}
        chip: {type: integer, nullable: true}
        mother: {$ref: "#/components/schemas/Pet"}
