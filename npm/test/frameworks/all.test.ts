// In one process, since loading the frameworks takes longer than most of the tests.
import "./agents.js";
import "./cases.js";
import "./contracts.js";
