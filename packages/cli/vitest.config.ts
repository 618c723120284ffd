import shared from "../../vitest.shared.js";

// Without "import", which reaches require() too and gives pg the wrong build of pg-pool.
export default { ...shared, ssr: { resolve: { conditions: ["@bradk/source", "node"] } } };
