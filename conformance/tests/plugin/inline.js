// Serves a compiled program as the Automation API serves an inline one, until stdin closes. It prints its address.
// A project whose runtime is that address needs no language host, so `pulumi` and `nodeclass` run on it as on any.
const grpc = require("@grpc/grpc-js");
const { LanguageServer } = require("@pulumi/pulumi/automation/server");
const { LanguageRuntimeService } = require("@pulumi/pulumi/proto/language_grpc_pb");

const program = process.argv[2];
const server = new grpc.Server();
server.addService(
  LanguageRuntimeService,
  new LanguageServer(async () => {
    delete require.cache[program];
    return require(program);
  }),
);
server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
  if (error) throw error;
  console.log(`127.0.0.1:${port}`);
});
process.stdin.on("end", () => process.exit()).resume();
