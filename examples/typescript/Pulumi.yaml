name: typescript
description: Classes from config and from code, in TypeScript
runtime: nodejs
