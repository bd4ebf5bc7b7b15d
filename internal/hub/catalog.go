package hub

import "strings"

// Model is a published file of pretrained weights, pinned by its size and SHA-256.
type Model struct {
	Name    string
	Purpose string
	File    string // its published name, which it also has in a model directory
	URL     string // of a fixed revision
	Size    int64
	SHA256  string // in hexadecimal

	Licence      string
	TrainingData string // as far as its authors have disclosed it
}

const huggingFace = "https://huggingface.co"

// The networks that sparsight uses.
var (
	YuNet = Model{
		Name:         "yunet",
		Purpose:      "face detection",
		File:         "face_detection_yunet_2023mar.onnx",
		URL:          huggingFace + "/opencv/face_detection_yunet/resolve/3cc26e7f1014a5ee5d74a42acee58bafc9d0a310/face_detection_yunet_2023mar.onnx",
		Size:         232_589,
		SHA256:       "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
		Licence:      "MIT",
		TrainingData: "WIDER FACE, a research set of web photos",
	}
	MobileFaceNet = Model{
		Name:         "mobilefacenet",
		Purpose:      "face embedding",
		File:         "MobileFaceNet.onnx",
		URL:          "https://raw.githubusercontent.com/foamliu/MobileFaceNet/a6cc9032a659b615f477833e1a70b5e7931bcccc/weights/MobileFaceNet.onnx",
		Size:         3_998_070,
		SHA256:       "b7120c095d60094f28a4a54ba6a8bf51b297a6273fb40ef6350dfec1f63d9507",
		Licence:      "Apache-2.0",
		TrainingData: "MS-Celeb-1M, a research set that has been withdrawn",
	}
	DINOv2Small = Model{
		Name:         "dinov2-small",
		Purpose:      "object embedding",
		File:         "model.safetensors",
		URL:          huggingFace + "/facebook/dinov2-small/resolve/ed25f3a31f01632728cabb09d1542f84ab7b0056/model.safetensors",
		Size:         88_249_960,
		SHA256:       "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
		Licence:      "Apache-2.0",
		TrainingData: "LVD-142M, an unpublished set of unlabelled web images",
	}
)

// ListModels returns every network that sparsight uses.
func ListModels() []Model { return []Model{YuNet, MobileFaceNet, DINOv2Small} }

// parseHubURL returns the Hugging Face repository of m, as "owner/name", and
// "revision/file". It reports false for a model that is published elsewhere.
func (m Model) parseHubURL() (repository, revisionAndFile string, ok bool) {
	path, ok := strings.CutPrefix(m.URL, huggingFace+"/")
	if !ok {
		return "", "", false
	}
	return strings.Cut(path, "/resolve/")
}
